"""An agent fails a step that is not its own, and touches Ceph only when it has to."""

import argparse
from pathlib import Path

import pytest

from cephbench.agent.engines.cephfs.xrootd_gateway import Gateway
from cephbench.agent.probe.__main__ import Probe
from cephbench.agent.probe.media import RawMedia
from cephbench.agent.roles.client import Worker
from cephbench.agent.roles.meter import Meter
from cephbench.agent.roles.profiler import Profiler
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.librados.client import Credentials
from cephbench.protocol import steps

NOWHERE = Credentials(Path("/nonexistent/ceph.conf"), "admin")


@pytest.mark.parametrize(
    "role",
    [
        lambda: Worker(NOWHERE),
        lambda: Meter(None, None),
        Profiler,
        lambda: Gateway(NOWHERE, "127.0.0.1"),
        lambda: Probe(argparse.Namespace(), RawMedia(None)),
    ],
)
def test_a_step_of_another_role_fails(role):
    handler = role()
    step = steps.Remove(data=[]) if isinstance(handler, Gateway) else steps.KeepServing()
    assert handler.carry_out(steps.Idle(), StepContext()) == steps.Done()
    with pytest.raises(StepFailed, match=f"cannot carry out the step {step.kind}"):
        handler.carry_out(step, StepContext())


def test_a_client_is_ready_without_ceph_if_its_load_needs_none():
    assert Worker(NOWHERE).carry_out(steps.Connect(to_ceph=False), StepContext()) == steps.Done()
    with pytest.raises(OSError, match="nonexistent"):
        Worker(NOWHERE).carry_out(steps.Connect(), StepContext())
