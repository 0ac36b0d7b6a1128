"""What the operator stores in its own namespace."""

import base64
import gzip
import json

from tests.support.control_plane import SYSTEM
from tests.support.kubectl import eventually


def stored(kubectl, name):
    packed = kubectl.get("-n", SYSTEM, "configmap", f"cephbench-{name}")["binaryData"]["json.gz"]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def store(kubectl, name, value):
    packed = base64.b64encode(gzip.compress(json.dumps(value).encode())).decode()
    kubectl.patch("configmap", f"cephbench-{name}", {"binaryData": {"json.gz": packed}}, "-n", SYSTEM)


def claims(kubectl):
    return stored(kubectl, "ledger")["claims"]


def at_rest(kubectl, name):
    """The benchmark, once it has finished and nothing of its run is left."""
    kubectl.finished(name)
    eventually(lambda: "finalizers" not in kubectl.get("cb", name)["metadata"], "the end of the teardown")
    return kubectl.finished(name)
