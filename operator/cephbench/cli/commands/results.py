"""`results`, and the end of `run`."""

from collections.abc import Sequence
from typing import get_args

from cephbench.api.base import Json
from cephbench.api.status.benchmark import Conditioned
from cephbench.api.status.results import describe
from cephbench.cli.arguments import OutputFormat
from cephbench.cli.output import table
from cephbench.cli.output.formats import write_table
from cephbench.cli.output.streams import note, say
from cephbench.exports import TableName, tidy
from cephbench.exports.loaded import Benchmark, Campaign, Subject, benchmarks_of, replay


def headline(name: str, status: Conditioned) -> str:
    ready = status.condition("Ready")
    return f"{name}: {status.phase or 'not yet seen'}" + (f", {ready.message}" if ready else "")


def _cells(benchmark: Benchmark, part: TableName) -> list[table.Cells]:
    status, baseline = benchmark.status, benchmark.status.baseline
    match part:
        case "results":
            return list(map(table.result_cells, status.results or ()))
        case "trials":
            return [table.result_cells(trial) for point in replay(benchmark).measured() for trial in point.trials]
        case "devices":
            return list(map(table.device_cells, (baseline and baseline.devices) or ()))
        case "links":
            return list(map(table.link_cells, (baseline and baseline.links) or ()))
        case "ladders":
            return [cells for ladder in status.ladders or () for cells in table.ladder_cells(ladder)]
        case "volumeLife":
            return list(map(table.step_cells, status.volume_life or ()))
        case "capacity":
            return list(map(table.capacity_cells, status.capacity or ()))
        case "comparisons":
            return list(map(table.comparison_cells, status.comparisons or ()))
        case "expectations":
            return list(map(table.expectation_cells, status.expectations or ()))


def _campaign_cells(campaign: Campaign, part: TableName) -> list[table.Cells]:
    if part == "comparisons":
        return list(map(table.comparison_cells, campaign.status.comparisons or ()))
    return [
        {"round": build.round or table.ABSENT, "build of": build.configuration or build.name} | cells
        for build in sorted(campaign.benchmarks, key=lambda build: (build.round.zfill(9), build.configuration))
        for cells in _cells(build, part)
    ]


def _print(subject: Subject, only: TableName | None) -> None:
    say(headline(subject.name, subject.status))
    if isinstance(subject, Benchmark) and (cluster := subject.status.cluster) and cluster.osds:
        how = f"{cluster.provisioner}, {cluster.transport}" if cluster.messenger == "rdma" else cluster.provisioner
        say(f"Ceph {cluster.ceph_version}, {cluster.osds} {cluster.store} OSDs, {how}")
    for part in [only] if only else [part for part in get_args(TableName) if part != "trials"]:
        table.print_table(_campaign_cells(subject, part) if isinstance(subject, Campaign) else _cells(subject, part))
        if part == "ladders" and isinstance(subject, Benchmark) and subject.status.ladders:
            say("", *(f"{describe(ladder.point)}: {ladder.message}" for ladder in subject.status.ladders))


def _warn_of_omissions(subject: Subject) -> None:
    counts = {"comparisons": subject.status.comparisons_omitted or 0, "rows": 0, "baseline entries": 0}
    for status in (benchmark.status for benchmark in benchmarks_of(subject)):
        counts["rows"] += status.results_omitted or 0
        counts["baseline entries"] += (status.baseline and status.baseline.omitted) or 0
    for what, count in counts.items():
        if count:
            note(f"warning: {count} more {what} of {subject.name} are past the limit of its status")


def _resource(subject: Subject) -> Json:
    metadata = {key: value for key, value in subject.resource["metadata"].items() if key != "managedFields"}
    return subject.resource | {"metadata": metadata, "status": subject.status.to_json()}


def show(subjects: Sequence[Subject], form: OutputFormat, only: TableName | None = None) -> None:
    if form == "table":
        for number, subject in enumerate(subjects):
            if number:
                say("")
            _print(subject, only)
    elif form == "csv" or only:
        write_table("-", form, [row for subject in subjects for row in tidy.rows(subject, only or "results")])
    else:
        items = list(map(_resource, subjects))
        whole = items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}
        write_table("-", form, items, whole)
    for subject in subjects:
        _warn_of_omissions(subject)
