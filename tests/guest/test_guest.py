"""The guest itself: shut in, and able to carry a whole run."""

from pathlib import Path

import pytest

from tests.support.guest import SCRATCH, sh
from tests.support.lab import succeeded


def test_it_has_no_network_card_and_cannot_change_the_checkout():
    assert not list(Path("/sys/class/net").glob("*/device"))
    with pytest.raises(OSError, match="Read-only"):
        Path("/checkout/new").touch()


def test_a_run_on_a_disk_goes_from_inspection_to_the_wipe(guest):
    guest.list_scratch(SCRATCH[0])

    ended = guest.run("disk", cluster={"osds": {"devices": {"ssd": {}}}})

    status = succeeded(ended)
    assert status["results"][0]["bytesPerSecond"] > 0
    assert len(guest.records(ended, "trial")) == 1
    assert status["cluster"]["messenger"] == "tcp"
    assert status["teardown"]["devicesWiped"] == 1
    assert sh(f"wipefs --no-act {SCRATCH[0]}") == ""
