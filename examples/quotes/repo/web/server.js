const http = require("http");
const got = require("got").default;

const rates = got.extend({
  prefixUrl: process.env.RATES_URL,
  timeout: { request: 800 },
});

/**
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 */
async function quote(request, response) {
  try {
    response.end(await rates(`rates/${request.url?.split("/").pop()}`).text());
  } catch {
    response.writeHead(502).end();
  }
}

http.createServer(quote).listen(Number(process.env.PORT), process.env.HOST);
