"""Plays the conductor where no kubelet runs one: publishes records, and answers for the trial under way."""

import base64
import contextlib
import json
import random
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cephbench.analysis.measure.histogram import bucket_of
from cephbench.objects.conductor_access import PORT
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import RECORD_KEY, STOP_REQUEST, OutcomeRecord, ReadyRecord, TrialRecord, record_name
from cephbench.protocol.samples import DeviceWrites, Work
from tests.support.kubectl import eventually


class StandIn:
    def __init__(self, kubectl, name):
        def waits_for_us(status):
            return status.get("progress", {}).get("waitingFor") == "the conductor to start"

        self._kubectl = kubectl
        self._namespace = kubectl.until(name, waits_for_us, "its objects to be made")["status"]["runNamespace"]
        orders = kubectl.get("-n", self._namespace, "configmap", "measurement")["data"]["measurement.json"]
        self._points = Measurement.model_validate_json(orders).points
        self._published = 0

    def _publish(self, *records):
        made = [
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": record_name(number), "namespace": self._namespace},
                "data": {RECORD_KEY: record.model_dump_json()},
            }
            for number, record in enumerate(records, self._published)
        ]
        self._published += len(made)
        document = json.dumps({"apiVersion": "v1", "kind": "List", "items": made})
        self._kubectl("-n", self._namespace, "create", "-f", "-", stdin=document)

    def get_ready(self, version):
        self._publish(_ready(version))

    def measure(self, trials, ops=1000):
        """Gets ready if it has not, and publishes the next trials, point after point."""
        self._publish(*whole_run(self._points, ops)[self._published : max(self._published, 1) + trials])

    def await_stop_request(self):
        eventually(lambda: self._kubectl.get("-n", self._namespace, "configmap", STOP_REQUEST), "the request to stop")

    def stop(self):
        self._publish(OutcomeRecord(at=datetime.now(UTC), failure="Stopped", message="it was asked to stop"))

    def finish(self, ops=1000, findings=lambda key: []):
        self._publish(*whole_run(self._points, ops, findings)[self._published :])

    @contextlib.contextmanager
    def answering(self):
        """Yields the server, whose `answer` is what it sends to whoever has the run's token."""
        secret = self._kubectl.get("-n", self._namespace, "secret", "token")
        # The port is fixed, so the address keeps tests that run at once apart.
        server = ThreadingHTTPServer((f"127.0.{random.randint(1, 254)}.{random.randint(1, 254)}", PORT), _Handler)
        server.token, server.answer = base64.b64decode(secret["data"]["token"]).decode(), None
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        selector = ("-n", self._namespace, "pods", "-l", "cephbench.io/role=conductor")
        (pod,) = eventually(lambda: self._kubectl.items(*selector), "the conductor's pod")
        status = {"phase": "Running", "podIP": server.server_address[0]}
        self._kubectl.patch(
            "pod", pod["metadata"]["name"], {"status": status}, "-n", self._namespace, "--subresource=status"
        )
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answer
        if answer is None:
            self.server.closing.wait()
            return
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {self.server.token}" else 401)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        """Quiet."""


def _ready(version="20.2.4"):
    return ReadyRecord(at=datetime.now(UTC), fsid="f", ceph_version=version, object_store="bluestore", osds=1, pools=[])


def whole_run(points, ops=1000, findings=lambda key: []):
    trials = [
        _trial(index, point.key, repetition, ops * point.key.clients + 7 * repetition + index, findings(point.key))
        for index, point in enumerate(points)
        for repetition in range(point.repetitions)
    ]
    return [_ready(), *trials, OutcomeRecord(at=datetime.now(UTC))]


def _trial(index, key, repetition, ops, findings):
    latency = key.concurrency * key.clients / ops
    work = Work(
        seconds=1,
        interval_seconds=1,
        ops=[ops],
        op_bytes=key.op_bytes,
        latency_seconds=[latency * ops],
        busy_seconds=latency * ops,
        histogram={bucket_of(round(latency * 1e9)): ops},
        max_latency_seconds=2 * latency,
    )
    written = DeviceWrites(device_bytes=2 * ops + repetition + 1, client_bytes=ops, device_bytes_series=[])
    return TrialRecord(
        at=datetime.now(UTC),
        point=index,
        key=key,
        repetition=repetition,
        attempt=index * 100 + repetition,
        measuring_seconds=1,
        work=work,
        device_writes=written if key.operation == "write" else None,
        stored_ratio=1.01 if key.operation == "write" else None,
        findings=findings,
    )
