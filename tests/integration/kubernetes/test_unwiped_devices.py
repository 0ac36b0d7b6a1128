"""No kubelet runs here, so no wipe can succeed."""

import base64
import gzip

from cephbench.controller.decide.state import Ledger, RunState
from cephbench.plan.run import Owner
from tests.support.control_plane import SYSTEM
from tests.support.kubectl import eventually
from tests.support.metrics import prometheus
from tests.support.specs import benchmark, osds


def _stored(kubectl, name, model):
    found = kubectl.get("-n", SYSTEM, "configmap", f"cephbench-{name}")
    return model.model_validate_json(gzip.decompress(base64.b64decode(found["binaryData"]["json.gz"])))


def _store(kubectl, name, value):
    packed = base64.b64encode(gzip.compress(value.model_dump_json(exclude_none=True).encode())).decode()
    kubectl.patch("configmap", f"cephbench-{name}", {"binaryData": {"json.gz": packed}}, "-n", SYSTEM)


def _as_if_prepared(state):
    """What the nodes' reports would have led to."""
    media = [medium.replace(kind="device", path="/dev/sdb", identity=medium.name) for medium in state.plan.layout.media]
    return state.replace(
        plan=state.plan.replace(layout=state.plan.layout.replace(media=media)), step="Prepare", reached="Prepare"
    )


def test_the_alert_outlives_a_benchmark_that_was_deleted_by_force(kubectl, operator, tmp_path):
    fields = osds(nodes=2, memory={"driver": "zram"})
    owner = Owner.model_validate(kubectl.apply(benchmark("dirty", timeouts={"teardown": "1s"}, **fields))["metadata"])
    inside = ("-n", owner.run_namespace)
    eventually(lambda: len(kubectl.items(*inside, "pods")) == 2, "the pods that inspect the nodes")
    operator.kill()
    _store(kubectl, f"run-{owner.uid}", _as_if_prepared(_stored(kubectl, f"run-{owner.uid}", RunState)))
    kubectl.patch("cb", "dirty", {"metadata": {"finalizers": None}})
    kubectl("delete", "cb", "dirty")
    operator.start()

    with prometheus(tmp_path, kubectl, operator.tls_address) as scraping:
        try:
            eventually(lambda: scraping.now("cephbench_claim_unwiped_devices == 2"), "both devices to be counted")
            (alert,) = eventually(lambda: [own for own in scraping.alerts() if "benchmark" in own], "the alert")
            assert (alert["alertname"], alert["benchmark"]) == ("CephbenchDeviceUnwiped", "dirty")
            # So far the pods would not stop, as on a dead node. Now the wipe begins, and never ends.
            kubectl(*inside, "delete", "pods", "--all", "--force")
            eventually(lambda: _stored(kubectl, "ledger", Ledger).of(owner).devices, "the ledger to name the devices")
            assert scraping.at_next_scrape().series().value("claim_unwiped_devices", benchmark="dirty") == 2
        finally:
            kubectl("-n", SYSTEM, "delete", "configmap", f"cephbench-run-{owner.uid}")
            kubectl("delete", "namespace", owner.run_namespace, "--wait=false")
            kubectl(*inside, "delete", "pods", "--all", "--force")
            kubectl("delete", "namespace", owner.run_namespace, "--ignore-not-found")
        eventually(lambda: not scraping.now("cephbench_claim_unwiped_devices"), "the series to go with the claim")
