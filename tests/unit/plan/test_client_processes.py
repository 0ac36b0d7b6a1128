import pytest

from cephbench.api.units import MIB
from tests.support.specs import nodes, planned, workload

ROOMY = {"maxMemory": "1Pi"}


def deep(concurrency=(256,), resources=None, rados=None, **fields):
    load = workload(rados={"operations": ["write"], "objectSizes": ["4Ki"], **(rados or {})}, **fields)
    return {"workloads": [load | {"concurrency": list(concurrency)}], "clients": {"resources": resources}}


def processes(fields, on, policy=ROOMY):
    return [point.processes for point in planned(fields, on=on, policy=policy).measurement(60).points]


def test_each_process_has_sixteen_in_flight_and_there_are_sixteen_at_most():
    assert processes(deep([1, 16, 31, 32, 100, 4096]), nodes(6, cores=64)) == [1, 1, 1, 2, 6, 16]


@pytest.mark.parametrize(
    ("fields", "on", "expected"),
    [
        pytest.param(deep(), nodes(6, cores=8), 8, id="a node of its own"),
        pytest.param(deep(), nodes(3, cores=8), 4, id="beside an OSD"),
        pytest.param(deep(clients=[4]), nodes(6, cores=8)[:5], 4, id="beside another client"),
        pytest.param(deep(clients=[1]), nodes(3, cores=2, host="lab"), 1, id="nodes that share a small machine"),
        pytest.param(deep(resources={"limits": {"cpu": "2500m"}}), nodes(6, cores=8), 2, id="a limit"),
        pytest.param(deep(resources={"limits": {"cpu": "500m"}}), nodes(6, cores=8), 1, id="a small limit"),
        pytest.param(deep(resources={"requests": {"cpu": 6}}), nodes(3, cores=8), 6, id="a request"),
        pytest.param(deep(rados={"engine": "radosBench"}), nodes(6, cores=8), 1, id="another engine"),
    ],
)
def test_a_client_gets_its_share_of_the_cores(fields, on, expected):
    assert processes(fields, on) == [expected]


def test_the_processes_are_in_the_memory_budget():
    one, four = (planned(deep(clients=[1]), on=nodes(4, cores=cores)).memory_bytes for cores in (1, 4))
    assert four - one == pytest.approx(4 * 96 * MIB, abs=MIB)


def test_a_run_that_fits_with_one_process_is_never_refused_for_more():
    least = planned(deep(), on=nodes(6, cores=1)).memory_bytes
    assert processes(deep(), nodes(6), {"maxMemory": least}) == [1]
    assert processes(deep(resources={"limits": {"memory": "128Mi"}}), nodes(6)) == [1]
    assert processes(deep(resources={"limits": {"memory": "512Mi"}}), nodes(6)) == [4]
