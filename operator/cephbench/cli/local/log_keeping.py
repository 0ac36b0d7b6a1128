"""Keeps what a local run's processes have logged around its incidents, in the form that the operator keeps."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from cephbench.cli.local.processes import Processes, how_it_ended
from cephbench.logs import budget, choice, incidents
from cephbench.logs.captures import IncidentKind
from cephbench.logs.containers import RunContainer
from cephbench.logs.excerpts import Excerpt, excerpt
from cephbench.logs.incidents import Incident
from cephbench.results.outcome import Outcome
from cephbench.results.record_log import RecordLog

_EXCERPT_BYTES = 2**17
_NO_FAILURES = ("Succeeded", "Stopped", "Interrupted")
# As Ceph and as Python's logging write it.
_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,]\d+([+-]\d{4})?")


class LocalLogs:
    def __init__(self, budget_bytes: int) -> None:
        self.captures: list[bytes] = []
        self._budget = budget_bytes
        self._sizes: defaultdict[IncidentKind, list[int]] = defaultdict(list)
        self._attempts_seen = 0

    def keep(self, processes: Processes, log: RecordLog, outcome: Outcome | None) -> None:
        """It is called as the run goes, since only the end of each log is read."""
        due = list(incidents.of_trials(log.attempts[self._attempts_seen :]))
        self._attempts_seen = len(log.attempts)
        if outcome and outcome.reason not in _NO_FAILURES:
            due.append(incidents.of_failure(outcome.reason, outcome.message, datetime.now(UTC)))
        for incident in due:
            if not (room := budget.room(incident.kind, self._budget, self._sizes[incident.kind])):
                continue
            every = list(_as_containers(processes))
            chosen = choice.leading(incident, every)
            excerpts = [_read(processes, each, incident) for each in (*chosen, *choice.others(every, chosen, ()))]
            if packed := budget.fitted(incident, excerpts, len(every), room):
                self._sizes[incident.kind].append(len(packed))
                self.captures.append(packed)
        processes.trim_output()


def _as_containers(processes: Processes) -> Iterator[RunContainer]:
    codes = processes.ended()
    for name in processes.names:
        code = codes.get(name)
        ended = None if code is None else how_it_ended(code)
        yield RunContainer(name, "", "", name.partition(".")[0], ended=ended, failed=bool(code))


def _read(processes: Processes, process: RunContainer, incident: Incident) -> Excerpt:
    try:
        output, partial = processes.last_output(process.pod)
    except OSError as error:
        return Excerpt(process, problem=str(error))
    return excerpt(process, incident, b"".join(_stamped(output)), _EXCERPT_BYTES, partial=partial)


def _stamped(output: bytes) -> Iterator[bytes]:
    """Each line with a time before it, as a kubelet gives it. One that has none belongs to the line before."""
    stamp = b""
    for line in output.splitlines(keepends=True):
        if found := _TIME.match(line):
            with contextlib.suppress(ValueError):
                stamp = datetime.fromisoformat(found[0].decode()).isoformat().encode() + b" "
        yield stamp + line
