"""`results`, and the end of `run`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC
from typing import TypeVar, get_args

from cephbench.analysis.findings.causes import ranked_causes
from cephbench.api.base import Json
from cephbench.api.refusal import parse
from cephbench.api.spec.campaign import Search
from cephbench.api.status.benchmark import Conditioned
from cephbench.api.status.results import Result, describe
from cephbench.api.words.figures import ABSENT, counted, share
from cephbench.api.words.labels import SideLabels
from cephbench.cli.arguments import TABLES, OutputFormat
from cephbench.cli.output import result_tables as tables
from cephbench.cli.output.advice import advice
from cephbench.cli.output.bisection import print_bisection
from cephbench.cli.output.comparisons import print_comparisons
from cephbench.cli.output.formats import write_table
from cephbench.cli.output.history import print_history
from cephbench.cli.output.ranking import print_rankings
from cephbench.cli.output.result_tables import Placed
from cephbench.cli.output.search import print_search
from cephbench.cli.output.streams import note, prose, say
from cephbench.exports import TableName, tidy
from cephbench.exports.loaded import Benchmark, Campaign, Subject, benchmarks_of, replay

_Entry = TypeVar("_Entry")


def headline(name: str, status: Conditioned) -> str:
    ready = status.condition("Ready")
    return f"{name}: {status.phase or 'not yet seen'}" + (f", {ready.message}" if ready else "")


def _placed(subject: Subject, entries: Callable[[Benchmark], Iterable[_Entry] | None]) -> list[Placed[_Entry]]:
    if isinstance(subject, Benchmark):
        return [Placed({}, entry) for entry in entries(subject) or ()]
    labels = SideLabels(subject.resource["spec"])
    return [
        Placed({"round": build.round or ABSENT, "build of": labels.stored(build.configuration) or build.name}, entry)
        for build in sorted(subject.benchmarks, key=lambda build: (build.round.zfill(9), build.configuration))
        for entry in entries(build) or ()
    ]


def _trials(subject: Subject) -> list[Placed[Result]]:
    return [
        Placed(place | {"trial": str(n), "began UTC": f"{began.astimezone(UTC):%T}" if began else ABSENT}, trial)
        for place, point in _placed(subject, lambda benchmark: replay(benchmark).measured())
        for n, (trial, began) in enumerate(zip(point.trials, point.began, strict=True), 1)
    ]


def _print_part(subject: Subject, part: TableName, wide: bool) -> None:
    match part:
        case "results":
            tables.print_results(_placed(subject, lambda b: b.status.results), wide)
        case "trials":
            tables.print_results(_trials(subject), wide)
        case "devices":
            tables.print_devices(
                _placed(subject, lambda b: b.status.baseline.devices if b.status.baseline else ()), wide
            )
        case "links":
            tables.print_links(_placed(subject, lambda b: b.status.baseline.links if b.status.baseline else ()), wide)
        case "ladders":
            tables.print_ladders(_placed(subject, lambda b: b.status.ladders), wide)
            for ladder in (isinstance(subject, Benchmark) and subject.status.ladders) or ():
                say("", *prose(f"{describe(ladder.point)}: {ladder.message}"))
        case "volumeLife":
            tables.print_steps(_placed(subject, lambda b: b.status.volume_life), wide)
        case "capacity":
            tables.print_capacities(_placed(subject, lambda b: b.status.capacity), wide)
        case "comparisons":
            measured = [row.key for each in benchmarks_of(subject) for row in each.status.results or ()]
            print_comparisons(subject.status.comparisons or (), SideLabels(subject.resource["spec"]), measured, wide)
        case "expectations":
            tables.print_expectations(_placed(subject, lambda b: map(b.reworded, b.status.expectations or ())), wide)


def _print_main_cause(subject: Subject) -> None:
    builds = subject.newest_builds() if isinstance(subject, Campaign) else [subject]
    rows = [row for build in builds for row in build.status.results or ()]
    for cause in ranked_causes(rows)[:1]:
        told = f"Main finding: {cause.code}, in {share(len(cause.rows), len(rows), 'row')}."
        meaning = f" {cause.finding.meaning}" if cause.finding else ""
        say("", *prose(f"{told}{meaning} `cephbench why` has all findings, and `-o wide` all columns."))


def _print_databases(subject: Subject) -> None:
    if isinstance(subject, Benchmark) and any(row.on_volumes for row in subject.status.results or ()):
        # It is slow to import, and other runs do without.
        from cephbench.cli.report.data import ReportData
        from cephbench.cli.report.opening.databases import postgres

        if told := postgres([entry for entry in ReportData([subject]).entries if entry.row.valid]):
            say("", *prose(" ".join(told)))


def _print(subject: Subject, only: TableName | None, wide: bool) -> None:
    say(*prose(headline(subject.name, subject.status), further="  "))
    if isinstance(subject, Benchmark) and (cluster := subject.status.cluster) and cluster.osds:
        how = f"{cluster.provisioner}, {cluster.transport}" if cluster.messenger == "rdma" else cluster.provisioner
        say(f"Ceph {cluster.ceph_version}, {counted(cluster.osds, f'{cluster.store} OSD')}, {how}")
    left_out = ["trials"]
    if isinstance(subject, Campaign) and subject.status.bisect and not only:
        print_bisection(subject.status.bisect, wide)
        # Its table stands for the rows of its many builds.
        left_out += [] if wide else ["results"]
    if isinstance(subject, Campaign) and subject.status.search and not only:
        print_search(subject.status.search, parse(Search, subject.resource["spec"].get("search")), wide)
        left_out += [] if wide else ["results"]
    for part in [only] if only else [part for part in get_args(TableName) if part not in left_out]:
        _print_part(subject, part, wide)
    if isinstance(subject, Campaign) and not only:
        print_rankings(subject.status, SideLabels(subject.resource["spec"]), wide)
    if only in (None, "history"):
        print_history(subject, wide, with_figures=bool(only))
    if not only:
        _print_databases(subject)
    if not (only or wide):
        _print_main_cause(subject)
    if not only and subject.status.phase == "Failed" and (step := advice(subject)):
        say("", *prose(f"Next: {step}"))


def _warn_of_omissions(subject: Subject) -> None:
    counts = {"comparison": subject.status.comparisons_omitted or 0, "row": 0, "baseline test": 0}
    for status in (benchmark.status for benchmark in benchmarks_of(subject)):
        counts["row"] += status.results_omitted or 0
        counts["baseline test"] += (status.baseline and status.baseline.omitted) or 0
    for what, count in counts.items():
        if count:
            note(f"warning: the status of {subject.name} lacks room for {counted(count, f'more {what}')}")


def _resource(subject: Subject) -> Json:
    metadata = {key: value for key, value in subject.resource["metadata"].items() if key != "managedFields"}
    return subject.resource | {"metadata": metadata, "status": subject.status.to_json()}


def show(subjects: Sequence[Subject], form: OutputFormat, only: TableName | None = None) -> None:
    if form in TABLES:
        for number, subject in enumerate(subjects):
            if number:
                say("")
            _print(subject, only, wide=form == "wide")
    elif form == "csv" or only:
        write_table("-", form, [row for subject in subjects for row in tidy.rows(subject, only or "results")])
    else:
        items = list(map(_resource, subjects))
        whole = items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}
        write_table("-", form, items, whole)
    for subject in subjects:
        _warn_of_omissions(subject)
