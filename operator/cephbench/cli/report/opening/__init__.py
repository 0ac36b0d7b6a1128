"""What a report opens with: one sentence that answers the manifest, a table of the choices, and the main cause."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cephbench.api.refusal import listing
from cephbench.api.status.benchmark import Condition
from cephbench.api.status.campaign import CampaignStatus
from cephbench.api.words.figures import counted
from cephbench.cli.report.builds import shown_round
from cephbench.cli.report.data import NumberedRow, ReportData, SubjectRows
from cephbench.cli.report.document import ChoiceTable, NamedList, ReportAnswer
from cephbench.cli.report.findings import cautions, main_cause
from cephbench.cli.report.flames import networking
from cephbench.cli.report.opening import choices, databases, facts, limits, scaling, verdicts
from cephbench.cli.report.opening.campaigns import gated_change, own_answer, ties
from cephbench.cli.report.sides import NamedComparison, ReportComparisons
from cephbench.cli.report.words import sentence
from cephbench.exports.loaded import Benchmark, Campaign
from cephbench.plan.campaign.configurations import FIRST_LOOK
from cephbench.results.history.telling import open_regressions

# Further answers stand beneath the opening sentence only while they leave the table in the first screen.
_MOST_SUPPORT_CHARACTERS = 240
_BUILDS_NEEDED = re.compile(r"\b(about|over) ([0-9]+) (?:are|would be) needed")


def answers(report: ReportData, compared: ReportComparisons) -> list[ReportAnswer]:
    each = [_answer(part, found) for part, found in zip(report.parts, compared.within, strict=True)]
    return [_of_two(report, compared, each)] if compared.between else each


def _answer(part: SubjectRows, found: Sequence[NamedComparison]) -> ReportAnswer:
    subject, troubles = part.subject, list(_troubles(part))
    is_gate = bool(subject.resource["spec"].get("failOn"))
    first = verdicts.leading(found, seeks_losses=is_gate)
    first = first and (scaling.widest(found, first) or first)
    points = choices.of_rows(part.entries)
    compared = list(_of_comparisons(part, found, first) if first else verdicts.without_figures(found))
    # Each answer is a sentence, and any others that go with it.
    asked, further = [compared], list[str]()
    if isinstance(subject, Benchmark):
        asked = _asked(part, subject, compared, tells_gateways=bool(first and scaling.widest(found, first)))
        good = [entry for entry in part.entries if entry.row.valid]
        further += [*facts.hardware(subject), *facts.efficiency(good), *networking(good), *facts.slowest_steps(subject)]
        further += [] if first else facts.savings(good)
    if own := own_answer(part, list(found)):
        # Beside a regression, the round's own sides may still differ.
        across = [each for each in found if own.table and each.unit == "build"]
        best = verdicts.leading(across, seeks_losses=is_gate)
        asked, further = [[*own.sentences, *_gate(part)]], [verdicts.headline(across, best)] if best else []
    asked = [each for each in asked if each]
    if not asked:
        asked = [[(list(facts.rates(points)) or further or troubles or ["Nothing valid was measured."]).pop(0)]]
    (headline, *support), *others = asked
    headline, _, quoted = headline.partition("\n")
    while others and len(" ".join([*support, *others[0]])) <= _MOST_SUPPORT_CHARACTERS:
        support += others.pop(0)
    # The table shows what the opening sentence speaks of.
    held = _decisive_rows(part)
    about = own.about if own else first if asked[0] is compared else _comparison_of(found, held)
    table = choices.compared_table(found, about, own.table_notes if own else ()) if about else None
    if not about:
        # The tries of a search or a bisection are no choices, and the best of them would pass for an answer.
        table = own.table if own else _table_of_points(points, held)
    return ReportAnswer(
        name=part.name,
        phase=subject.status.phase or "Pending",
        setting=_setting([part]),
        troubles=troubles,
        headline=headline,
        quoted=quoted,
        support=support,
        choices=table,
        differences=own.listed if own else gated_change(part, first) if is_gate and first else None,
        cause=main_cause(part.entries),
        cautions=[*_judgement(part), *cautions([part])],
        facts=[*(line for each in others for line in ([" ".join(each)] if each is compared else each)), *further],
    )


def _asked(part: SubjectRows, benchmark: Benchmark, compared: list[str], *, tells_gateways: bool) -> list[list[str]]:
    """A missed limit comes first, and what the manifest asks in so many words before what it only implies."""
    missed, met = (limits.sentences(part, benchmark, met=state) for state in (False, True))
    good = [entry for entry in part.entries if entry.row.valid]
    before = [[each] for each in facts.losses(benchmark)] + [list(facts.capacities(benchmark))]
    stated, implied = ([compared], []) if benchmark.spec.compare else ([], [compared])
    growth = [] if tells_gateways else list(scaling.of_rows(good))
    faults = [[each] for each in facts.faults(good)]
    return [*missed, *stated, *before, *met, databases.postgres(good), *faults, *implied, *growth]


def _decisive_rows(part: SubjectRows) -> list[NumberedRow]:
    """The rows that a benchmark's sentences on limits, ladders, capacity and faults rest on."""
    if not isinstance(benchmark := part.subject, Benchmark):
        return []
    status, outcomes = benchmark.status, limits.outcomes(benchmark)
    limited = [limits.deciding_row(part, rule, outcome) for rule, outcome in outcomes if rule]
    named = {*(each.point for each in status.ladders or ()), *(each.key for each in status.capacity or ())}
    return [*filter(None, limited), *(entry for entry in part.entries if entry.row.key in named or entry.row.fault)]


def _comparison_of(found: Sequence[NamedComparison], rows: Sequence[NumberedRow]) -> NamedComparison | None:
    sides = (each for row in rows[:1] for each in found if row in (*each.own_rows, *each.other_rows))
    return next((each for each in sides if each.found.ratio), None)


def _gate(part: SubjectRows) -> Iterator[str]:
    phase = part.subject.status.phase
    if part.subject.resource["spec"].get("failOn") and phase in ("Succeeded", "Failed"):
        yield "The gate passed." if phase == "Succeeded" else "The gate failed."


def _of_comparisons(part: SubjectRows, found: Sequence[NamedComparison], first: NamedComparison) -> Iterator[str]:
    is_gate = bool(part.subject.resource["spec"].get("failOn"))
    headline, why, looks = verdicts.headline(found, first, is_gate=is_gate), _why(part), 1
    if isinstance(part.subject, Campaign):
        rounds = (each for each in part.subject.status.rounds or () if each.number == shown_round(part.subject))
        looks = max(next((each.max_builds or 0 for each in rounds), 0) - FIRST_LOOK + 1, 1)
        if first.unit == "round" and part.subject.status.history:
            headline = f"No regression is proven: f{headline[1:]}"
    if scaling.widest(found, first):
        yield from scaling.sentences(found, first)
    else:
        yield from (headline, *_gate(part), *scaling.proportion(first), *ties(part, first))
    if why and why.reason == "Undecided":
        # These are the builds that the gate needs, which are not those that a verdict needs.
        count = _BUILDS_NEEDED.search(why.message)
        needed = f": deciding it would take {count[1]} {count[2]} builds a side" if count else ""
        yield f"A loss larger than it tolerates is not ruled out{needed}."
    else:
        yield from verdicts.needed(found, first, looks)
    yield from verdicts.counterpoint(found, first)
    yield from verdicts.tally(found)
    yield from verdicts.unused_compression(first)


def _table_of_points(points: Sequence[choices.Choice], held: Sequence[NumberedRow]) -> ChoiceTable | None:
    if len(points) <= choices.MOST_ROWS:
        return choices.plain_table(points, [])
    by_row = {each.entries[0]: each for each in points}
    wanted = dict.fromkeys([*(row for row in held if row in by_row), *(c.entries[0] for c in facts.peaks(points))])
    note = f"The table has {'the loads named above and ' * bool(held)}the fastest loads, of {len(points):,} in all."
    return choices.plain_table([by_row[row] for row in list(wanted)[: choices.MOST_ROWS]], [note])


def _of_two(report: ReportData, compared: ReportComparisons, each: Sequence[ReportAnswer]) -> ReportAnswer:
    found, (old, new) = compared.between, each
    first = verdicts.leading(found, seeks_losses=True)
    assert first
    support = [*verdicts.needed(found, first, 1), *verdicts.counterpoint(found, first), *verdicts.tally(found)]
    # A subject's own rates are in the table, and only its own question needs a sentence.
    asking = (a for a, own, p in zip(each, compared.within, report.parts, strict=True) if own or _has_rules(p))
    return replace(
        new,
        name=f"{new.name} against {old.name}",
        phase=" and ".join(dict.fromkeys([new.phase, old.phase])),
        setting=_setting(report.parts[::-1]),
        troubles=[f"{answer.name}: {trouble}" for answer in each for trouble in answer.troubles],
        headline=verdicts.headline(found, first),
        quoted="",
        support=[*support, *["Nothing that was recorded differed."] * (not compared.differences)],
        choices=choices.compared_table(found, first),
        differences=NamedList("What differed", compared.differences) if compared.differences else None,
        cause=main_cause(report.entries),
        cautions=list(cautions(report.parts)),
        facts=[f"{answer.name}: {answer.headline}" for answer in asking],
    )


def _has_rules(part: SubjectRows) -> bool:
    return isinstance(part.subject, Benchmark) and bool(part.subject.status.expectations)


def _setting(parts: Sequence[SubjectRows]) -> str:
    clusters = [c for part in parts for run in part.runs if (c := run.benchmark.status.cluster) and c.osds]
    kinds = (f"Ceph {c.ceph_version}, {counted(c.osds or 0, f'{c.store} OSD'.strip())}" for c in clusters)
    starts = ([start for run in part.runs if (start := run.benchmark.status.started_at)] for part in parts)
    rounds = (
        f"Round {number}, {counted(sum(build.round == str(number) for build in part.subject.benchmarks), 'build')}"
        for part in parts
        if isinstance(part.subject, Campaign) and (number := shown_round(part.subject))
    )
    told = [
        " against ".join(rounds),
        listing(dict.fromkeys(kinds), 3, "; ") if clusters else "",
        " against ".join(f"{min(own):%Y-%m-%d %H:%M %Z}" for own in starts if own),
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, told))


def _why(part: SubjectRows) -> Condition | None:
    return part.subject.status.condition("Stalled") or part.subject.status.condition("Ready")


def _failed_by_its_answer(part: SubjectRows) -> bool:
    """Whether all was measured, and the failure is what the opening sentence says."""
    reason = why.reason if (why := _why(part)) else None
    if isinstance(part.subject, Campaign):
        return reason in ("NoWinner", "NoCulprit") or (reason in ("GateFailed", "Undecided") and bool(part.comparisons))
    return reason == "ExpectationsNotMet" and _has_rules(part)


def _judgement(part: SubjectRows) -> Iterator[str]:
    if (why := _why(part)) and _failed_by_its_answer(part):
        has_regression = isinstance(part.subject, Campaign) and open_regressions(part.subject.status.history)
        if why.reason in ("GateFailed", "Undecided") and not has_regression:
            yield sentence(f"The campaign failed ({why.reason}): {why.message}")
        elif why.reason == "ExpectationsNotMet":
            yield f"The run measured everything, and failed only by its limits ({why.reason})."


def _troubles(part: SubjectRows) -> Iterator[str]:
    status, what = part.subject.status, "campaign" if isinstance(part.subject, Campaign) else "run"
    # A search or a bisection does not know how many builds it will make, and says how far it is.
    is_steered = isinstance(status, CampaignStatus) and (status.search or status.bisect)
    progress = None if is_steered else status.progress
    if status.phase == "Failed":
        why = _why(part)
        told = sentence(f"The {what} failed ({why.reason}): {why.message}" if why else f"The {what} failed")
        yield from [] if _failed_by_its_answer(part) else [told]
    elif status.phase == "Stopped" and (why := status.condition("Ready")):
        yield sentence(f"The {what} is not complete: {why.message}")
    elif status.phase != "Succeeded" and not (status.phase == "TearingDown" and getattr(status, "judged", None)):
        steps = "trials" if what == "run" else "builds"
        yield f"The {what} has not finished{f': {progress.done} of {progress.total} {steps} done' if progress else ''}."
    if isinstance(part.subject, Campaign) and (missing := part.subject.missing_builds):
        yield f"This campaign is not whole: {missing}."
