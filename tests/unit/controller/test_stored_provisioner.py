"""What a plan says of its daemons' pods decides what is wiped, so it has to be right however the plan came about."""

import json
from datetime import UTC, datetime

import pytest

from cephbench.controller.decide.state import RunState
from cephbench.protocol.node.media import Device
from cephbench.provisioners.resolve import with_inspection
from tests.support.specs import ROOK, nodes, osds, planned, settings

OPEN = {"privileged": True, "maxMemory": "1Ti"}
ON = nodes(1, hostname="n0.example.org", scratch_devices=["a"])


@pytest.mark.parametrize(("rook", "on_block_devices", "host"), [(ROOK, True, "n0-example-org"), (None, False, "n0")])
def test_a_state_that_has_only_the_provisioners_name_opens_whole(rook, on_block_devices, host):
    now = datetime.now(UTC)
    state = RunState(plan=planned(on=ON, rook=rook, policy=OPEN), admitted_at=now, stepped_at=now)
    stored = state.to_json()
    del stored["plan"]["delegatesDaemons"], stored["plan"]["crushHosts"]
    plan = RunState.model_validate_json(json.dumps(stored)).plan
    assert plan.to_json() == state.plan.to_json()
    assert (plan.on_block_devices, plan.measurement(1).cluster.hosts[0].crush_name) == (on_block_devices, host)


def test_a_plan_whose_devices_rule_rook_out_keeps_nothing_of_rooks():
    plan = planned(osds(devices={"ssd": {}}), on=ON, rook=ROOK, policy=OPEN)
    assert (plan.provisioner, plan.delegates_daemons) == ("rook", True)
    nameless = Device(entry="/dev/sda", paths=["/dev/sda"], kernel_name="sda", identity="serial", size=10 << 30)
    plan = with_inspection(plan, settings(**OPEN).policy, {"n0": [nameless]}, set())
    assert (plan.provisioner, plan.delegates_daemons, plan.crush_hosts) == ("direct", False, {})
