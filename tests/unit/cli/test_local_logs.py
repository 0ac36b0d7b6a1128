"""A local run keeps its processes' logs as the operator keeps those of pods."""

import sys
from datetime import UTC, datetime

from cephbench.api.units import MIB
from cephbench.cli.local.log_keeping import LocalLogs
from cephbench.cli.local.processes import Processes
from cephbench.logs.captures import LogCapture
from cephbench.results.outcome import Outcome
from cephbench.results.record_log import RecordLog

KEY = "AQBvaBFZAAAAABAA9VHgwCg3rWn8fMaX8KL01A=="
LOST = Outcome(reason="DaemonLost", message="osd.0 exited with 3")


def kept(folder, program, outcome, budget=4 * MIB):
    processes, logs = Processes(folder), LocalLogs(budget)
    processes.start("osd.0", sys.executable, "-c", program)
    processes.running["osd.0"].wait()
    logs.keep(processes, RecordLog([]), outcome)
    return list(map(LogCapture.unpacked, logs.captures))


def test_a_failure_keeps_whole_lines_and_no_key(tmp_path):
    line = f"{datetime.now(UTC):%FT%T.%f}+0000 7f -1 bad key"
    (capture,) = kept(tmp_path, f"print('first\\n{line} {KEY}\\n 1: a frame'); exit(3)", LOST)
    (log,) = capture.logs
    assert (log.pod, log.ended, log.text) == ("osd.0", "exited with 3", f"first\n{line} [redacted]\n 1: a frame")


def test_nothing_is_kept_of_a_good_run_or_without_a_budget(tmp_path):
    assert kept(tmp_path, "print(1)", Outcome(reason="Succeeded", message="")) == []
    assert kept(tmp_path, "exit(3)", LOST, budget=0) == []


def test_a_flood_keeps_its_end_and_frees_the_rest(tmp_path):
    (capture,) = kept(tmp_path, "print(('x ' * 500 + '\\n') * 20_000 + 'the end'); exit(3)", LOST)
    assert (capture.logs[0].text[-7:], capture.logs[0].cut) == ("the end", True)
    assert (tmp_path / "osd.0.out").stat().st_blocks * 512 < 9 * MIB
