"""Every engine is known in each place that has to know it, and those places agree."""

from typing import get_args

import pytest

from cephbench.agent.engines.registry import ENGINES, EXTRA_HANDLERS
from cephbench.api.operations import OPERATIONS, EngineName
from cephbench.api.spec.engines.registry import LAYERS, layer_of
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.results import PointKey
from cephbench.conductor.drivers.registry import DRIVERS
from cephbench.plan.run import RunPlan
from cephbench.workloads.registry import EXTRA_AGENTS, KINDS
from tests.support.specs import planned, workload

PRIVILEGED = {"privileged": True, "maxMemory": "1Ti", "storageClasses": ["fast"]}


def test_each_engine_has_operations_a_kind_a_driver_and_an_engine():
    assert set(get_args(EngineName)) == set(OPERATIONS) == set(KINDS) == {*DRIVERS, "pvc"} == set(ENGINES)
    assert set(EXTRA_AGENTS) == set(EXTRA_HANDLERS)
    assert set(LAYERS) <= set(Workload.model_fields)
    assert [driver for driver in DRIVERS.values() if driver.__abstractmethods__] == []


@pytest.mark.parametrize("engine", KINDS)
def test_every_operation_is_planned_with_the_daemons_that_its_kind_states(engine):
    model = layer_of(engine)
    written = get_args(get_args(model.model_fields["operations"].annotation)[0])
    assert set(written) == {each for name, own in OPERATIONS.items() if layer_of(name) is model for each in own}
    operations = list(OPERATIONS[engine])
    fields = {"operations": operations} | ({"engine": engine} if "engine" in model.model_fields else {})
    fields |= {"storageClasses": ["fast"]} if "storage_classes" in model.model_fields else {}
    fields |= {"smallFileSizes": ["4Ki"]} if "small_file_sizes" in model.model_fields else {}
    plan = planned({"workloads": [workload(**{model.__name__.lower(): fields})]}, policy=PRIVILEGED)
    assert {(point.key.engine, point.key.operation) for point in plan.points} == {(engine, each) for each in operations}
    assert [role for role in ("mds", "rgw") if plan.placement.by_role[role]] == [*filter(None, [KINDS[engine].daemon])]
    assert RunPlan.model_validate_json(plan.model_dump_json()).points == plan.points


def test_a_row_of_an_operation_that_its_engine_lacks_is_refused():
    key = {"workload": "w", "pool": "p", "objectSizeBytes": 4096, "clients": 1, "concurrency": 1}
    with pytest.raises(ValueError, match="the engine native has no operation put"):
        PointKey.model_validate(key | {"engine": "native", "operation": "put"})


def test_a_plan_opens_as_the_first_release_stored_it():
    layers = [{"rbd": {"images": 3}}, {"cephfs": {"via": ["xrootd"], "fsync": False}}, {"s3": {"buckets": 5}}, {}]
    plan = planned({"workloads": [workload(name=f"w{n}", **each) for n, each in enumerate(layers)]}, policy=PRIVILEGED)
    stored = plan.model_dump(mode="json")
    stored["placement"] |= stored["placement"].pop("extra")
    for point in stored["points"]:
        layer = point.pop("layer")
        point |= {name: layer if name == point["key"]["engine"] else None for name in ("rbd", "cephfs", "s3")}
    opened = RunPlan.model_validate(stored)
    assert opened.points[:3] == plan.points[:3]
    assert opened.points[3].key == plan.points[3].key
    assert opened.placement == plan.placement
    assert opened.placement.extra["xrootd"]
