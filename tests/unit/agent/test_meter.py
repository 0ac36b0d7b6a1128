import pytest
from pydantic import ValidationError

from cephbench.agent.roles import meter
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.protocol.steps import AwaitQuiet


def device(folder, monkeypatch, *, in_flight):
    monkeypatch.setattr(meter, "_BLOCK_DEVICES", folder)
    (folder / "vdz").mkdir()
    (folder / "vdz/stat").write_text(f"  1 0 800 0   5 0 2048 3   {in_flight} 9 9   2 0 99999 1   4 4\n")
    return AwaitQuiet(devices=["vdz"], within_seconds=0.5)


def test_only_written_sectors_count(tmp_path, monkeypatch):
    totals = meter.await_quiet(device(tmp_path, monkeypatch, in_flight=0), StepContext())
    assert totals.written_bytes == {"vdz": 2**20}


def test_a_device_that_stays_busy_gives_no_reading(tmp_path, monkeypatch):
    with pytest.raises(StepFailed, match="still being written"):
        meter.await_quiet(device(tmp_path, monkeypatch, in_flight=1), StepContext())


def test_a_device_name_is_no_path():
    with pytest.raises(ValidationError):
        AwaitQuiet(devices=["../vdz"], within_seconds=1)
