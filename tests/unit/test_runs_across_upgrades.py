"""A run that one release admitted and the next carries on."""

import pytest

from cephbench.controller.decide import running
from cephbench.controller.decide.snapshot import Inside, Snapshot
from cephbench.controller.decide.state import STATE_VERSION, Ledger, RunState
from tests.compatibility.test_stored import STORED, unpacked
from tests.support.specs import settings


def advanced(step):
    stored = unpacked(RunState, "cephbench-run-")
    state = stored.but(step=step, version=STATE_VERSION, outcome=None, ready_at=None)
    seen = Snapshot(
        state.plan.owner,
        settings(),
        state.admitted_at,
        b"",
        STORED["benchmark"],
        state,
        unpacked(Ledger, "cephbench-ledger"),
        namespace={"metadata": {}},
        inside=Inside(),
    )
    assert state.plan.runtime.client_image != seen.settings.runtime.client_image
    return running.advance(seen, state)


@pytest.mark.parametrize("step", ["Inspect", "Daemons", "Clients"])
def test_its_clients_start_from_the_image_that_understands_the_new_operator(step):
    state = advanced(step).state
    assert (state.step, state.plan.runtime) == (step, settings().runtime)
