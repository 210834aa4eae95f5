"""Health and Prometheus endpoints: plain HTTP on a port, and a thread, of their own.

The thread answers from a snapshot that the event loop refreshes, so a slow step delays no check.
"""

import json
import socket
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from peermf.node.metrics import Measure
from peermf.node.server import bind

STALLED_AFTER_SECONDS = 120
MAX_CHECKS_AT_ONCE = 16


class _Snapshot(NamedTuple):
    time: float
    waiting_for: str | None
    measures: list[Measure]


class Health(ThreadingMixIn, HTTPServer, Collector):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        super().__init__((host, port), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = bind(host, port)
        self.port: int = self.socket.getsockname()[1]
        self.snapshot = _Snapshot(time.monotonic(), "starting", [])
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._slots = threading.Semaphore(MAX_CHECKS_AT_ONCE)
        threading.Thread(target=self.serve_forever, args=(0.25,), daemon=True).start()

    def update(self, waiting_for: str | None, measures: list[Measure]) -> None:
        self.snapshot = _Snapshot(time.monotonic(), waiting_for, measures)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def collect(self) -> Iterator[Metric]:
        for name, meaning, value in self.snapshot.measures:
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            yield family(f"peermf_{name}", meaning, value)

    def verify_request(self, request: object, client_address: object) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(
        self, request: socket.socket | tuple[bytes, socket.socket], client_address: Any
    ) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # the prober hung up
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: Health
    timeout = 5

    def do_GET(self) -> None:
        snapshot = self.server.snapshot
        alive = time.monotonic() - snapshot.time < STALLED_AFTER_SECONDS
        good = {"/healthz": alive, "/readyz": alive and not snapshot.waiting_for}
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._send(200, CONTENT_TYPE_LATEST, generate_latest(self.server.registry))
        elif path in good:
            body = json.dumps({"alive": alive, "waiting_for": snapshot.waiting_for}).encode()
            self._send(200 if good[path] else 503, "application/json", body)
        else:
            self._send(404, "text/plain", b"Try /healthz, /readyz or /metrics.\n")

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds and are no news."""
