"""`logs`: what the operator has kept of the pods' logs around each incident."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from fnmatch import fnmatchcase

from cephbench.api.refusal import listing
from cephbench.api.text import uncoloured
from cephbench.api.words.figures import counted
from cephbench.cli.errors import BadInput
from cephbench.cli.output.streams import note, say
from cephbench.exports.loaded import LOCAL_ANNOTATION, Benchmark, Stored, benchmarks_of, subject_of
from cephbench.logs import incidents
from cephbench.logs.captures import ContainerLog, LogCapture
from cephbench.protocol.records import TrialRecord


@dataclass(frozen=True)
class LogFilter:
    incident: int | None
    pods: Sequence[str]
    headings_only: bool

    def takes(self, log: ContainerLog) -> bool:
        """`osd.1` finds the pods `osd-1` and `rook-ceph-osd-1-HASH`, and not `osd-10`."""
        return not self.pods or any(
            fnmatchcase(f"-{log.pod}-", f"*-{form}-*") for pod in self.pods for form in (pod, pod.replace(".", "-"))
        )


def show(stored: Stored, wanted: LogFilter) -> None:
    subject, count, matched = subject_of(stored), 0, False
    for benchmark, own in zip(benchmarks_of(subject), stored.benchmarks or [stored], strict=False):
        covered: set[str] = set()
        for packed in own.logs:
            count += 1
            try:
                capture = LogCapture.unpacked(packed)
            except ValueError:
                note(f"warning: the logs of incident {count} are damaged, or need a newer cephbench")
                continue
            covered.update(capture.covers)
            logs = list(filter(wanted.takes, capture.logs))
            if wanted.incident in (None, count) and (logs or not wanted.pods):
                matched = True
                when = f"{capture.at.astimezone(UTC):%F %T} UTC"
                say(f"=== Incident {count}, in {benchmark.name} at {when}. {capture.summary}")
                if not wanted.headings_only:
                    say(*_lines(capture, logs), "")
        _note_missing(benchmark, covered)
    if not count:
        note(_why_none(subject.name, stored))
    elif wanted.incident and wanted.incident > count:
        raise BadInput(f"--incident: {subject.name} has logs of {count}, which --list shows")
    elif wanted.pods and not matched:
        raise BadInput(f"--pod: no log of {listing(wanted.pods)} was kept. Leave it out to see those that were")


def _lines(capture: LogCapture, logs: Sequence[ContainerLog]) -> Iterator[str]:
    silent = []
    for log in logs:
        if not (log.text or log.problem or log.ended or log.cut):
            silent.append(log.pod)
            continue
        which = f"{'previous container' if log.previous else 'container'} {log.container}"
        remarks = (log.ended, log.problem and f"not read: {log.problem}", "shortened" if log.cut else None)
        # The daemons of a local run are processes, in no pod.
        whose = [f"--- pod {log.pod} on {log.node}", which] if log.container else [f"--- process {log.pod}"]
        yield ", ".join([*whose, *filter(None, remarks)])
        if log.text:
            yield uncoloured(log.text)
    if silent:
        kind = "pods" if logs[0].container else "processes"
        yield f"--- These {kind} logged nothing at the time: {', '.join(silent)}"
    if capture.omitted:
        yield f"--- The logs of {counted(capture.omitted, 'more container')} were not kept."


def _note_missing(benchmark: Benchmark, covered: set[str]) -> None:
    trials = (record for record in benchmark.records if isinstance(record, TrialRecord))
    if covered and (missing := sum(not covered.issuperset(each.covers) for each in incidents.of_trials(trials))):
        note(f"{benchmark.name} has no logs for {missing} of its trials that stalled or went wrong.")


def _why_none(name: str, stored: Stored) -> str:
    if LOCAL_ANNOTATION in stored.resource["metadata"].get("annotations", {}):
        return f"{name} has no logs. They are kept when a run fails, or a trial stalls or is void."
    return (
        f"{name} has no logs. They are kept when a run fails after its pods have started, a container crashes, or a"
        " trial stalls or is void. Reading them from a cluster takes the right to list ConfigMaps."
    )
