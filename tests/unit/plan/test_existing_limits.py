"""The policy's limits for an existing cluster, as far as a spec shows them."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.plan.run import RunPlan
from cephbench.protocol.measurement import Measurement
from tests.support.specs import erasure, planned, workload


def plan(fields=None, **limits):
    policy = {"maxMemory": "1Ti", "existingClusters": {"theirs": {"namespaces": ["default"], **limits}}}
    return planned({"cluster": {"existing": {"name": "theirs"}}} | (fields or {}), policy=policy)


def load(*others, **fields):
    return {"workloads": [workload(**fields), *others]}


BESIDE = workload(name="b", rados={"operations": ["write"], "objectSizes": ["4Ki"]}, clients=[1], concurrency=[100])
ON_SSD = {"pools": [{"name": "p", "replicated": {}, "deviceClass": "ssd"}]}


@pytest.mark.parametrize("layer", ["rados", "rbd"])
def test_a_spec_with_no_knobs_fits_the_default_limits(layer):
    limits = plan(load(**{layer: {}})).measurement(60).limits
    assert (limits.max_in_flight, limits.max_bytes, limits.max_duration) == (128, 2**40, 3600)


@pytest.mark.parametrize(
    ("fields", "limits", "field", "said"),
    [
        (load(concurrency=[16, 43]), {}, "workloads[0].concurrency", "129 operations in flight"),
        (load(rbd={}, concurrency=[64]), {}, "workloads[0].concurrency", "theirs.maxInFlight"),
        (load(BESIDE, alongside="b", clients=[3]), {}, "workloads[0].concurrency", "alongside, would have 148"),
        (load(dataSet="128Gi"), {}, "workloads[0].dataSet", "store 1.1Ti"),
        (load(dataSet="1Gi") | erasure(2, 1), {"maxBytes": "4Gi"}, "workloads[0].dataSet", "store 4.5Gi"),
        (load(rados={"objectSizes": ["4Mi"]}), {"maxBytes": "64Mi"}, "workloads[0].concurrency", "theirs.maxBytes"),
        (load(duration="1h"), {}, "workloads", "theirs.maxDuration"),
        (ON_SSD, {"deviceClasses": ["hdd"]}, "pools[0].deviceClass", "use hdd"),
    ],
)
def test_what_passes_a_limit_is_refused(fields, limits, field, said):
    with pytest.raises(Refusal) as refused:
        plan(fields, **limits)
    assert (refused.value.reason, refused.value.field) == ("NotAllowed", f"spec.{field}")
    assert said in refused.value.problem


def test_the_admins_limits_reach_the_conductor_through_the_stored_plan():
    limits = {"maxInFlight": 192, "maxBytes": "2Ti", "maxDuration": "24h", "deviceClasses": ["ssd"]}
    made = plan(ON_SSD | load(concurrency=[64], dataSet="128Gi", duration="1h"), **limits)
    orders = RunPlan.model_validate_json(made.model_dump_json()).measurement(60).model_dump_json()
    assert Measurement.model_validate_json(orders).limits.to_json() == limits | {"maxBytes": 2**41}
