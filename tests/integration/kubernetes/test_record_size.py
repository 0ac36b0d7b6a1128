import json

from cephbench.api.units import MIB
from cephbench.protocol.record_sizes import WRAPPING_BYTES
from cephbench.protocol.records import RECORD_KEY
from tests.support.control_plane import ADMIN_TOKEN, fetch
from tests.support.specs import benchmark
from tests.support.stand_in import StandIn


def test_the_budget_reaches_status_and_the_conductor_and_counts_what_etcd_stores(kubectl, operator):
    name = "a-long-name-" + "x" * 45
    kubectl.apply(benchmark(name))
    conductor = StandIn(kubectl, name)
    status = kubectl.get("cb", name)["status"]
    orders = kubectl.get("-n", status["runNamespace"], "configmap", "measurement")["data"]["measurement.json"]
    assert 30 * MIB < json.loads(orders)["trialRecordBytes"] < status["plan"]["recordBudgetBytes"] == 32 * MIB
    conductor.finish()
    kubectl.finished(name)

    copy, *_ = kubectl.items("configmaps", "-l", "cephbench.io/record=trial")
    server = json.loads(kubectl.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    path = f"/api/v1/namespaces/{kubectl.namespace}/configmaps/{copy['metadata']['name']}"
    # The form that etcd holds, under a key that is about as long as the path.
    _, stored = fetch(server + path, ADMIN_TOKEN, {"Accept": "application/vnd.kubernetes.protobuf"})
    assert 0 < len(path) + len(stored) - len(copy["data"][RECORD_KEY]) <= WRAPPING_BYTES
