"""WSGI services that make one call for each request. Run as a program, it makes one gRPC call."""

import json
from collections.abc import Callable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import grpc
import httpx
import tenacity
import urllib3

DEPENDENCY = "127.0.0.1:18310"
ENVOY = "127.0.0.1:18320"


def serving(call: Callable[[], object]) -> WSGIApplication:
    def application(_: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        try:
            call()
            start("200 OK", [])
        except (urllib3.exceptions.HTTPError, tenacity.RetryError):
            start("502 Bad Gateway", [])
        return []

    return application


def with_urllib3() -> WSGIApplication:
    pool = urllib3.PoolManager(timeout=0.5, retries=urllib3.Retry(3, backoff_factor=0.1, status_forcelist=[503]))
    return serving(lambda: pool.request("GET", f"http://{DEPENDENCY}/orders/1"))


def with_httpx() -> WSGIApplication:
    client = httpx.Client(timeout=0.6, trust_env=False)
    retrying = tenacity.Retrying(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_fixed(0.3))
    return serving(lambda: retrying.copy()(lambda: client.get(f"http://{DEPENDENCY}/orders/1").raise_for_status()))


def behind_envoy() -> WSGIApplication:
    pool = urllib3.PoolManager(timeout=5, retries=urllib3.Retry(1, status_forcelist=[500, 503, 504]))
    return serving(lambda: pool.request("GET", f"http://{ENVOY}/orders/1"))


def call_with_grpc() -> None:
    policy = {
        "maxAttempts": 4,
        "initialBackoff": "0.1s",
        "maxBackoff": "1s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    config = {"methodConfig": [{"name": [{"service": "shop.Orders"}], "retryPolicy": policy}]}
    options = [("grpc.service_config", json.dumps(config)), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(DEPENDENCY, options) as channel:
        # With the timeout in its service config, grpcio at times gives up before it has connected.
        channel.unary_unary("/shop.Orders/Get")(b"", timeout=1.5)


if __name__ == "__main__":
    call_with_grpc()
