import pytest

from cephbench.api.refusal import Refusal
from cephbench.api.units import MIB, parse_size
from cephbench.objects.clients import client_objects
from cephbench.objects.probes import baseline_objects
from tests.support.specs import nodes, osds, planned


def requested(made, name):
    (job,) = [body for body in made if (body["kind"], body["metadata"]["name"]) == ("Job", name)]
    return parse_size(job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"])


def test_each_conductor_asks_for_memory():
    plan = planned({"baseline": {"network": {}}})
    assert requested(client_objects(plan, "10.0.0.9"), "conductor") == 129 * MIB
    assert requested(baseline_objects(plan, "10.0.0.9", b""), "baseline") == 128 * MIB


def test_the_request_covers_what_was_measured_for_the_largest_run():
    fields = osds(nodes=1000, perNode=10, file={"size": "2Gi"}) | {"clients": {"nodes": 1000}}
    policy = {"privileged": True, "maxMemory": "1Pi", "maxFileSizePerNode": "1Ti"}
    assert (
        requested(client_objects(planned(fields, on=nodes(1000), policy=policy), "10.0.0.9"), "conductor") > 430 * MIB
    )


def test_a_client_node_with_no_room_for_the_conductor_is_refused():
    def with_a_client_node_of(memory):
        *others, last = nodes(4)
        return planned(on=[*others, last.replace(memory=memory)])

    # The agent and its operations in flight take 224Mi.
    assert with_a_client_node_of(360 * MIB).placement.client == ["n3"]
    with pytest.raises(Refusal, match="n3 has 300Mi"):
        with_a_client_node_of(300 * MIB)
