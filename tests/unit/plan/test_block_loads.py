"""What the loads of virtual machines come to, and what is refused of them."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.api.status.results import describe
from cephbench.api.units import KIB, MIB
from cephbench.plan.run import RunPlan
from tests.support.specs import planned, workload

MIX = {"4Ki": 70, "64Ki": 30}
OPEN = {"privileged": True, "maxMemory": "1Ti", "existingClusters": {"theirs": {"namespaces": ["default"]}}}


def plan_of(rbd, *others, spec=None, **fields):
    return planned({"workloads": [workload(rbd=rbd, **fields), *others], **(spec or {})}, policy=OPEN)


def test_a_mix_is_one_point_of_the_mean_size_and_only_random_operations_are_skewed():
    plan = plan_of({"operations": ["seqRead", "randRead"], "blockSizeMix": MIX, "skews": ["uniform", "zipf:1.2"]})
    assert [(p.key.operation, p.key.skew) for p in plan.points] == [
        ("seqRead", None),
        ("randRead", "uniform"),
        ("randRead", "zipf:1.2"),
    ]
    assert {(p.key.op_bytes, p.largest_op_bytes) for p in plan.points} == {(22 * KIB, 64 * KIB)}
    assert describe(plan.points[2].key).endswith("sizes 4Ki/70:64Ki/30, zipf:1.2 access")
    assert RunPlan.model_validate_json(plan.model_dump_json(exclude_none=True)) == plan


def test_the_data_holds_as_many_of_the_largest_size_as_are_in_flight():
    mix = {"blockSizeMix": {"4Ki": 99, "4Mi": 1}}
    assert plan_of(mix, dataSet="64Mi").points[0].data_set_bytes == 64 * MIB
    with pytest.raises(Refusal, match="at least 64Mi"):
        plan_of(mix, dataSet="32Mi")


@pytest.mark.parametrize(
    ("rbd", "fields", "said"),
    [
        ({"blockSizeMix": {"4Ki": 70, "8Ki": 20}}, {}, "add up to 90"),
        ({"blockSizeMix": {"4Ki": 100}}, {}, "2 to 16 sizes"),
        ({"blockSizeMix": {"4Ki": 50, 4096: 50}}, {}, "comes twice"),
        ({"blockSizeMix": {"4k": 50, "8k": 50}}, {}, "as in 4Ki"),
        ({"blockSizeMix": {"0": 50, "8Ki": 50}}, {}, "multiples of 512"),
        ({"blockSizeMix": {"8Ki": 50, "12Ki": 50}}, {}, "multiples of 8192"),
        ({"blockSizeMix": MIX, "blockSizes": ["8Ki"]}, {}, "the place of blockSizes"),
        ({"blockSizeMix": MIX}, {"ladder": True}, "the layers below"),
        ({"skews": ["zipf"]}, {}, "zipf:1.2"),
        ({"skews": ["zipf:1.0"]}, {}, "cannot be 0 or 1"),
        ({"skews": ["pareto:2"]}, {}, "between 0 and 1"),
        ({"skews": ["zoned:80/20:10/80"]}, {}, "both sums 100"),
        ({"skews": ["zipf:1.2"], "operations": ["seqRead"]}, {}, "only random"),
    ],
)
def test_what_could_not_be_measured_as_asked_is_refused(rbd, fields, said):
    with pytest.raises(Refusal, match=said):
        plan_of(rbd, **fields)
