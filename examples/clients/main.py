"""Measures each client with nothing told, and prints that beside the settings that its code has."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
SERVICE, DEPENDENCY, DB_PORT = "127.0.0.1:18300", "127.0.0.1:18310", 18330
URL = ["--url", f"http://{SERVICE}/"]
# The share by which a time may be off, and the seconds that a pause of none may take.
TOLERANCE, LATENESS = 0.1, 0.02


@contextlib.contextmanager
def running(command: list[str], folder: str | Path) -> Iterator[None]:
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(2)
            yield
        finally:
            process.terminate()


def envoy() -> contextlib.AbstractContextManager[None]:
    return running(["envoy", "--config-path", "envoy.yaml", "--disable-hot-restart"], HERE)


@contextlib.contextmanager
def postgres() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        # It does not run as root.
        as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.getuid() == 0 else []
        if as_user:
            shutil.chown(folder, "nobody")
        create = [*as_user, "initdb", "--username=postgres", "--auth=trust", "--no-sync", folder]
        subprocess.run(create, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        with running([*as_user, "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(DB_PORT), "-k", folder], folder):
            yield


def gunicorn(application: str, workers: int, threads: int) -> list[str]:
    size = [f"--workers={workers}", f"--threads={threads}"]
    return [*URL, "--", "gunicorn", f"--bind={SERVICE}", *size, "--log-level=error", f"services:{application}()"]


def node(library: str) -> list[str]:
    return [*URL, "--", "node", "services.js", library]


@dataclass
class Case:
    arguments: list[str]
    timeout_s: float
    attempts: int | None
    concurrency: int | None
    # Left out where the library draws them at random.
    backoff_s: list[float] = field(default_factory=list)
    beside: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext


CASES = {
    "axios-retry": Case(node("axios-retry"), 1, 3, None, [0.2, 0.4]),
    # It adds up to 100 ms to each pause.
    "got": Case(node("got"), 1, 3, None, [1.05, 2.05]),
    "urllib3": Case(gunicorn("with_urllib3", 1, 6), 0.5, 4, 6, [0, 0.2, 0.4]),
    "httpx": Case(gunicorn("with_httpx", 2, 4), 0.6, 3, 8, [0.3, 0.3]),
    "grpc": Case(["--", "python", "services.py"], 1.5, 4, None),
    "envoy": Case(gunicorn("behind_envoy", 1, 3), 0.4, 6, 3, beside=envoy),
    "pg": Case(["--relay", f"127.0.0.1:{DB_PORT}", *node("pg")], 0.8, None, 7, beside=postgres),
}


def is_near(measured: float | None, true: float) -> bool:
    return measured is not None and abs(measured - true) <= max(TOLERANCE * true, LATENESS)


def is_measured_rightly(tipover: Path, name: str) -> bool:
    case = CASES[name]
    with case.beside():
        start = time.monotonic()
        command = [str(tipover), "measure", "--format=json", "--listen", DEPENDENCY, *case.arguments]
        found = json.loads(subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE).stdout)
        took = time.monotonic() - start
    has_counts = (found["attempts"], found["concurrency"]) == (case.attempts, case.concurrency)
    has_times = is_near(found["timeout_s"], case.timeout_s) and all(map(is_near, found["backoff_s"], case.backoff_s))
    print(f"{name}: {'right' if has_counts and has_times else 'WRONG'}, in {took:.0f} s. {found['summary']}", flush=True)
    return has_counts and has_times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES), help=f"some of {', '.join(CASES)}")
    parser.add_argument("--tipover", type=Path, default=HERE / "../../target/debug/tipover")
    given = parser.parse_args()
    results = [is_measured_rightly(given.tipover.resolve(), name) for name in given.names]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
