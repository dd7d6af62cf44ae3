// A service that makes one call for each request, with the library that its argument names.
const http = require("node:http");

const HOST = "127.0.0.1";
const PORT = 18300;
const DEPENDENCY_PORT = 18310;
const DEPENDENCY = `http://${HOST}:${DEPENDENCY_PORT}/orders/1`;

/** @type {Record<string, () => () => Promise<unknown>>} */
const CALLS = {
  "axios-retry": () => {
    const client = require("axios").create({ timeout: 1000, proxy: false });
    require("axios-retry").default(client, {
      retries: 2,
      retryDelay: (retry) => 200 * retry,
      retryCondition: (error) => error.code === "ECONNABORTED" || error.response?.status === 503,
      shouldResetTimeout: true,
    });
    return () => client.get(DEPENDENCY);
  },
  got: () => {
    const client = require("got").default.extend({ timeout: { request: 1000 } });
    return () => client.get(DEPENDENCY);
  },
  pg: () => {
    const { Pool } = require("pg");
    const pool = new Pool({ host: HOST, port: DEPENDENCY_PORT, user: "postgres", max: 7, query_timeout: 800 });
    // Its idle connections are cut when the relay ends.
    pool.on("error", () => {});
    return () => pool.query("SELECT 1");
  },
};

const call = CALLS[process.argv[2]]();
const server = http.createServer((_, response) => {
  call().then(
    () => response.end(),
    () => response.writeHead(502).end(),
  );
});
server.listen(PORT, HOST);
