"""Traces the stack on a calm day and in a bad minute, imports it, and compares the prediction with a measurement."""

import argparse
import asyncio
import contextlib
import gzip
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp
from aiohttp import web

HERE = Path(__file__).parent
REPO = HERE / "repo"
HOST = "127.0.0.1"
WEB_PORT, RATES_PORT, DB_PORT, COLLECTOR_PORT = 18200, 18210, 18220, 18230
URL = f"http://{HOST}:{WEB_PORT}/quotes/1"
# Requests a second.
CALM_LOAD, LOAD, SPIKE = 8, 20, 70
# In seconds. A spike after which it fails for less has not tipped it.
LEAST_COLLAPSE = 10
# How users behave is in no file, so these are the two answers that the model is given.
ANSWERS = ["--set=clients.*.call.timeout=6s", "--set=clients.*.call.retry.attempts=1"]
# The share by which the predicted exit load may be off from either end of what was measured.
TOLERANCE = 0.15


def sql(*arguments: str) -> None:
    command = ["psql", "--quiet", "--host", HOST, "--port", str(DB_PORT), "--username", "postgres", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def running(port: int, command: list[str], folder: Path, variables: dict[str, str]) -> Iterator[None]:
    process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=subprocess.DEVNULL)
    try:
        while True:
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
                break
            if process.poll() is not None:
                sys.exit(f"{' '.join(command)} does not start")
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def database() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL does not run as root.
        as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.getuid() == 0 else []
        if as_user:
            shutil.chown(folder, "nobody")
        create = [*as_user, "initdb", "--username=postgres", "--auth=trust", "--no-sync", folder]
        subprocess.run(create, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        start = [*as_user, "postgres", "-D", folder, "-h", HOST, "-p", str(DB_PORT), "-k", folder]
        with running(DB_PORT, start, Path(folder), {}):
            time.sleep(1)
            sql("--file", str(REPO / "db/rates.sql"))
            yield


@contextlib.contextmanager
def stack(is_traced: bool) -> Iterator[None]:
    """The commands of the two Dockerfiles, with the variables of the Compose file."""
    threads = (REPO / ".env").read_text().split("=")[1].strip()
    common = {
        "HOST": HOST,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{COLLECTOR_PORT}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_TRACES_SAMPLER": "always_on" if is_traced else "always_off",
        "OTEL_BSP_SCHEDULE_DELAY": "500",
    }
    of_rates = {"OTEL_SERVICE_NAME": "rates", "DATABASE_URL": f"postgresql://postgres@db:{DB_PORT}/?hostaddr={HOST}"}
    of_web = {"OTEL_SERVICE_NAME": "web", "PORT": str(WEB_PORT), "RATES_URL": f"http://{HOST}:{RATES_PORT}"}
    gunicorn = ["opentelemetry-instrument", "gunicorn", f"--bind={HOST}:{RATES_PORT}", f"--threads={threads}"]
    with (
        database(),
        running(RATES_PORT, [*gunicorn, "--graceful-timeout=1", "app:app"], REPO / "rates", common | of_rates),
        running(WEB_PORT, ["node", "--require", "./tracing.js", "server.js"], REPO / "web", common | of_web),
    ):
        time.sleep(3)
        yield


async def send(session: aiohttp.ClientSession, rate: float, seconds: float) -> None:
    async def request(at: float) -> None:
        await asyncio.sleep(at)
        async with session.get(URL) as answer:
            await answer.read()

    await asyncio.gather(*(request(random.uniform(0, seconds)) for _ in range(round(rate * seconds))))


async def slow_down(after: float, seconds: float) -> None:
    for wait, factor in ((after, 6), (seconds, 1)):
        await asyncio.sleep(wait)
        await asyncio.to_thread(sql, "--command", f"UPDATE slowness SET factor = {factor}")


async def trace(folder: Path) -> None:
    """Writes calm.pb.gz and blip.pb.gz. OTLP's messages can simply follow each other in a file."""
    received = bytearray()

    async def collect(request: web.Request) -> web.Response:
        received.extend(await request.read())
        return web.Response(content_type="application/x-protobuf")

    async def save(name: str, after: float) -> None:
        await asyncio.sleep(after)
        (folder / name).write_bytes(gzip.compress(received, mtime=0))
        received.clear()

    collector = web.Application()
    collector.router.add_post("/v1/traces", collect)
    runner = web.AppRunner(collector)
    await runner.setup()
    await web.TCPSite(runner, HOST, COLLECTOR_PORT).start()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await send(session, CALM_LOAD, 30)
        await save("calm.pb.gz", after=12)
        await asyncio.gather(send(session, LOAD, 10), slow_down(after=2, seconds=3))
        await save("blip.pb.gz", after=6)
    await runner.cleanup()


def answer_of(tipover: str, *arguments: str) -> str:
    return subprocess.run([tipover, *arguments, "--format=json"], check=False, stdout=subprocess.PIPE, text=True).stdout


def measure_web(tipover: str, model: str, folder: Path, *flags: str) -> int:
    """Holds the code in that folder against the model, with tipover in the place of rates. Returns the exit code."""
    variables = {"HOST": HOST, "PORT": str(WEB_PORT), "RATES_URL": f"http://{HOST}:{RATES_PORT}"}
    call = ["--call=services.web.calls.rates", f"--listen={HOST}:{RATES_PORT}", f"--url={URL}"]
    command = [tipover, "measure", model, *call, *flags, "--", "node", str(folder / "server.js")]
    return subprocess.run(command, check=False, env=os.environ | variables).returncode


def fails_with_one_more_retry(tipover: str, model: str, scratch: Path) -> bool:
    code = (REPO / "web/server.js").read_text()
    (scratch / "server.js").write_text(code.replace("  timeout:", "  retry: { limit: 3 },\n  timeout:"))
    return measure_web(tipover, model, scratch, "--format=junit") == 1


def comes_back_at(load: float, tipover: str, model: list[str]) -> bool:
    """A backlog leaves `confirm`'s bracket wide. This tries one load, with a short spike and a long wait."""
    with stack(is_traced=False):
        plan = ["--url", URL, "--yes", f"--spike={SPIKE / load:.1f}", "--spike-for=3s", "--hold=120s"]
        seen = json.loads(answer_of(tipover, "confirm", *model, f"--set=clients.*.load={load}/s", *plan))
    failing = [row for row in seen["timeline"] if row["phase"] == "watch" and row["requests"] and not row["succeeded"]]
    print(f"{seen['summary']} Before that, none succeeded for {len(failing)} s.", flush=True)
    return bool(seen["observed"] == "recovered" and len(failing) > LEAST_COLLAPSE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tipover", default="tipover", help="the binary")
    parser.add_argument("--traces", type=Path, help="keep the traces in this folder")
    parser.add_argument("--measure", action="store_true", help="use `measure` in place of the blip and the answers")
    options = parser.parse_args()
    answers = [] if options.measure else ANSWERS
    names = ["calm.pb.gz"] if options.measure else ["calm.pb.gz", "blip.pb.gz"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.traces or Path(scratch)
        with stack(is_traced=True):
            asyncio.run(trace(folder))
        model = f"{scratch}/model.ron"
        traces = [str(folder / name) for name in names]
        answer_of(options.tipover, "import", str(REPO), *traces, f"--load={LOAD}/s", "-o", model)
        if options.measure:
            measure_web(options.tipover, model, REPO / "web", "--write")
            if not fails_with_one_more_retry(options.tipover, model, Path(scratch)):
                sys.exit("A change to the retries passed.")
        checked = json.loads(answer_of(options.tipover, "check", model, *answers))
        print(checked["summary"], flush=True)
        with stack(is_traced=False):
            plan = ["--url", URL, "--yes", "--spike=3", "--spike-for=5s", "--hold=25s"]
            measured = json.loads(answer_of(options.tipover, "confirm", model, *answers, *plan))
        print(measured["summary"], flush=True)
        low, high = measured["exit_load_per_s"]["low"], measured["exit_load_per_s"]["high"]
        predicted = checked["exit_load_per_s"]
        least, most = predicted / (1 + TOLERANCE), predicted / (1 - TOLERANCE)
        if low < least <= high and comes_back_at(least, options.tipover, [model, *answers]):
            low = least
    print(f"The exit load was predicted at {predicted:.1f}/s, and measured between {low:.1f}/s and {high:.1f}/s.")
    sys.exit(0 if least <= low and high <= most else 1)


if __name__ == "__main__":
    main()
