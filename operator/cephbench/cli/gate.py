"""`compare --fail-on-loss`: whether a new run may pass, against one that was saved."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from cephbench.analysis.compare.across_builds import NEEDS_TWO_BUILDS
from cephbench.analysis.compare.metrics import more_is_better
from cephbench.analysis.compare.undecided import loss_percent
from cephbench.api.refusal import listing
from cephbench.api.status.results import describe
from cephbench.api.status.verdicts import Comparison
from cephbench.api.units import parse_duration
from cephbench.api.words.figures import change, counted, measure, rough_time, short_name
from cephbench.cli.arguments import OutputFormat
from cephbench.cli.commands.compare import Rules, compare, compared
from cephbench.cli.commands.run import exit_code
from cephbench.cli.errors import BadInput, ExitCode, Problem
from cephbench.cli.input.sources import check_whole
from cephbench.cli.output.streams import note, prose, say
from cephbench.exports.loaded import Campaign, Subject

_USUAL_MAX_AGE = "1h"
# What a client asks of the storage. Where it is stored, and by which client, may be the change that is judged.
_LOAD = (
    *("operation", "op_bytes", "read_percent", "block_size_mix", "object_size_mix", "skew", "keys_per_operation"),
    *("clients", "concurrency", "offered_ops_per_second", "stream_bytes_per_second", "sync", "sync_every"),
)
_NO_PROOF = (
    "With one build on a side, this holds the measured figures to a limit and proves nothing:"
    " two builds of the same cluster differ too. For a proof, run a campaign on both sides."
)


@dataclass(frozen=True)
class GateOutcome:
    passed: bool
    message: str


@dataclass(frozen=True)
class LossGate:
    tolerated_percent: float
    max_age_seconds: float

    @classmethod
    def asked_for(cls, percent: float | None, max_age: str | None) -> Self | None:
        if percent is None:
            if max_age is not None:
                raise BadInput("--max-age belongs to a gate: add --fail-on-loss")
            return None
        if not 0 < percent < 100:
            raise BadInput("--fail-on-loss: give a percentage above 0 and below 100, as in 20")
        with contextlib.suppress(ValueError):
            if (seconds := parse_duration(_USUAL_MAX_AGE if max_age is None else max_age)) > 0:
                return cls(percent, seconds)
        raise BadInput("--max-age: give a duration, as in 30m or 48h")

    def judge(self, reference: Subject, subject: Subject, asked: Rules, now: datetime) -> GateOutcome:
        # The builds that are lacking may be the slowest.
        check_whole([reference, subject])
        self._check_fresh(reference, subject, now)
        if lone := _sides(reference) ^ _sides(subject):
            return GateOutcome(False, f"The gate fails: only one side has {listing(sorted(lone))}.")
        found = [entry.across_builds for entry in compared(reference, subject, asked)[0]]
        return self.decide(found)

    def _check_fresh(self, reference: Subject, subject: Subject, now: datetime) -> None:
        runs = [(each.resource["metadata"].get("uid"), _ended_at(each)) for each in (reference, subject)]
        if runs[0] == runs[1]:
            raise BadInput("A and B are the same run, so nothing new was measured")
        if (age := (now - runs[1][1]).total_seconds()) > self.max_age_seconds:
            remedy = "run it again, or raise --max-age"
            raise BadInput(f"{subject.name} ended {rough_time(age)} ago, which is too old for a gate: {remedy}")
        if exit_code(subject.status) in (ExitCode.RUN_FAILED, ExitCode.BAD_INPUT):
            raise Problem(f"{subject.name} did not measure everything, so it passes no gate: see `cephbench why`")

    def decide(self, found: list[Comparison]) -> GateOutcome:
        if not found:
            return GateOutcome(False, "The gate fails: no row has the figures that it is to judge.")
        if blind := [each for each in found if not each.ratio or each.lacks not in (None, NEEDS_TWO_BUILDS)]:
            told = f"{counted(len(blind), 'figure')} cannot be compared, such as {_subject(blind[0])}: {blind[0].lacks}"
            return GateOutcome(False, f"The gate fails: {told}.")
        for each in (each for each in found if each.reference_point):
            if any(getattr(each.point, name) != getattr(each.reference_point, name) for name in _LOAD):
                loads = f"{describe(each.point)}, against {describe(each.reference_point or each.point)}"
                return GateOutcome(False, f"The gate fails: B measured another load ({loads}). Save a new reference.")
        worst = max(found, key=_largest_loss)
        passed, limit = _largest_loss(worst) <= self.tolerated_percent, f"a loss above {self.tolerated_percent:g}%"
        if all(each.low is not None for each in found):
            is_proven = _smallest_loss(worst) > self.tolerated_percent
            outcome = f"{limit} is {'ruled out' if passed else 'proven' if is_proven else 'not ruled out'}"
            caveat = "" if passed or is_proven else " More builds on both sides would narrow the interval."
        else:
            outcome, caveat = f"{'no figure' if passed else 'a figure'} shows {limit}", f" {_NO_PROOF}"
        opening = f"The gate {'passes' if passed else 'fails'}: {outcome}."
        which = "least favourable figure" if passed else "worst case"
        return GateOutcome(passed, f"{opening} The {which} is {_tell(worst)}.{caveat}")


def compare_and_judge(
    reference: Subject, subject: Subject, asked: Rules, form: Literal[OutputFormat, "markdown"], gate: LossGate | None
) -> ExitCode:
    outcome = gate.judge(reference, subject, asked, datetime.now(UTC)) if gate else None
    if form == "markdown":
        # It is slow to import, and the other forms do without.
        from cephbench.cli import report

        opening = [f"**{report.as_markdown.escaped(outcome.message)}**", ""] if outcome else []
        say(*opening, report.markdown([reference, subject], asked).rstrip())
    else:
        compare(reference, subject, asked, form)
    if outcome:
        note("\n".join(prose(outcome.message)))
    return ExitCode.EXPECTATION_MISSED if outcome and not outcome.passed else ExitCode.OK


def _ended_at(subject: Subject) -> datetime:
    status = subject.status
    if isinstance(subject, Campaign):
        ended = subject.status.rounds[0].finished_at if subject.status.rounds else None
    else:
        ended = subject.status.finished_at
    is_current = status.observed_generation == subject.resource["metadata"].get("generation")
    if not (ended and is_current and status.holds("Finished")):
        raise BadInput(f"{subject.name} has not finished the run that its spec asks for, so no gate can judge it")
    return ended


def _sides(subject: Subject) -> set[str]:
    """A lone variant is compared whatever its name."""
    labels = {build.configuration for build in subject.newest_builds()} if isinstance(subject, Campaign) else set()
    return labels if len(labels) > 1 else set()


def _ends(found: Comparison) -> list[float]:
    """The ratios that it allows, the worst first."""
    ends = [found.ratio or 1] if found.low is None or found.high is None else [found.low, found.high]
    return ends if more_is_better(found.metric) else ends[::-1]


def _largest_loss(found: Comparison) -> float:
    return loss_percent(found, _ends(found)[0])


def _smallest_loss(found: Comparison) -> float:
    return loss_percent(found, _ends(found)[-1])


def _subject(found: Comparison) -> str:
    return f"the {short_name(found.metric)} of {', '.join(filter(None, [found.variant, describe(found.point)]))}"


def _tell(found: Comparison) -> str:
    figures = f"{measure(found.metric, found.value)} against {measure(found.metric, found.reference_value)}"
    told = f"{_subject(found)}: {figures}, which is {change(found.metric, found.ratio or 1)}"
    if found.low is None:
        return told
    return f"{told} (from {' to '.join(change(found.metric, end) for end in _ends(found))})"
