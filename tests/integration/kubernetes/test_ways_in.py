"""create, client-side apply and server-side apply each treat a null in their own way. None may get one past."""

import json

import pytest

from tests.support.kubectl import KubectlError, condition, eventually
from tests.support.specs import benchmark, spec, workload

pytestmark = pytest.mark.usefixtures("operator")
WAYS = pytest.mark.parametrize("way", ["create", "apply", "apply --server-side"])
DOWN = {"workloads": [workload(faults=[{"name": "down", "osdDown": None}])]}
DECIMAL = {"workloads": [workload(rados={"objectSizes": ["4M"]})]}


def campaign(name, template=None, **fields):
    own = {"template": {"spec": spec(**template or {})}, "suspend": True, **fields}
    return benchmark(name) | {"kind": "CephBenchmarkCampaign", "spec": own}


def send(kubectl, way, *manifests):
    kubectl(*way.split(), "-f", "-", stdin="\n".join(map(json.dumps, manifests)))


def first_word_on(kubectl, manifest):
    name = manifest["metadata"]["name"]
    return eventually(lambda: condition(kubectl.get(manifest["kind"], name), "Ready"), f"a word on {name}")


@WAYS
def test_the_operator_refuses_what_the_server_lets_through(kubectl, way):
    config = {"config": {"osd": {"debug_osd": None}}}
    refused = {
        "spec.workloads[0].faults[0].osdDown": benchmark("fault", suspend=True, **DOWN),
        "spec.baseline": benchmark("baseline", suspend=True, baseline=None),
        "spec.cluster.osds.devices": benchmark("devices", suspend=True, cluster={"osds": {"devices": None}}),
        "spec.cluster.config.osd.debug_osd": benchmark("option", suspend=True, cluster=config),
        "spec.template.spec.workloads[0].faults[0].osdDown": campaign("template", DOWN),
        "baseline": campaign("patch", {"baseline": {}}, variants=[{"name": "without", "patch": {"baseline": None}}]),
        "steadyState": campaign("cell", matrix={"workloads.w.steadyState": [{"window": None}]}),
        "spec.matrix.clients.nodes": campaign("axis", matrix={"clients.nodes": None, "cluster.osds.nodes": [3]}),
        "objectSizes[0]: '4M'": campaign("decimal", variants=[{"name": "large", "patch": DECIMAL}]),
    }
    send(kubectl, way, *refused.values())
    for field, manifest in refused.items():
        ready = first_word_on(kubectl, manifest)
        assert (field, ready["reason"]) == (field, "InvalidSpec")
        assert field in ready["message"]


@WAYS
def test_an_empty_object_is_honoured_and_a_decimal_size_is_refused_at_once(kubectl, way):
    good = benchmark("good", suspend=True, workloads=[workload(faults=[{"name": "down", "osdDown": {}}])])
    send(kubectl, way, good)
    assert first_word_on(kubectl, good)["reason"] == "Suspended"
    assert kubectl.get("cb", "good")["spec"]["workloads"][0]["faults"][0]["osdDown"]["count"] == 1
    for manifest in (benchmark("decimal", **DECIMAL), campaign("decimal", DECIMAL)):
        with pytest.raises(KubectlError, match=r"objectSizes\[0\].*ambiguous"):
            send(kubectl, way, manifest)
