"""How CPU time and memory grow from a tenth of a limit to the limit. It needs no lab and no Ceph:

python -m benchmarks.growth [WORD ...]

It takes the least CPU time of three rounds, and the peak of Python's allocations.
"""

import argparse
import dataclasses
import functools
import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

from benchmarks.targets import Target, conclude
from cephbench.api.spec.campaign import MAX_BUILDS
from cephbench.api.status.campaign import Round
from cephbench.cli import report
from cephbench.controller.decide.benchmark import status
from cephbench.controller.decide.benchmark.decision import decide
from cephbench.controller.decide.campaign.feasibility import check_round
from cephbench.controller.decide.snapshot import NamespaceContents
from cephbench.controller.decide.state import RunState
from cephbench.exports.loaded import Stored, subject_of
from cephbench.exports.zip_file import read_export, write_export
from cephbench.plan.campaign.configurations import MAX_ROWS
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.plan.checks.limits import MAX_QUEUED
from cephbench.plan.facts import Facts
from cephbench.plan.media.layout import MAX_OSDS
from cephbench.plan.points import MAX_POINTS
from cephbench.protocol.records import OutcomeRecord, TrialRecord
from cephbench.results import judgement
from cephbench.results.builds import read_build
from cephbench.results.judge_round import assess
from cephbench.results.outcome import Outcome
from tests.support import large
from tests.support.campaigns import NOON, campaign_spec
from tests.support.reports import exported
from tests.support.specs import OWNER, nodes, planned, settings, spec, workload

Job = Callable[[], object]
# A job that grew with the square of its size would come to 100. The rest over 10 is for caches and noise.
MOST_GROWTH = 13
ROUNDS = 3


def sweep(points: int, repetitions: int = 1) -> dict:
    sizes = min(points, 25 if points >= 100 else 10)
    depths = min(points // sizes, 20 if points > 100 else 2)
    rados = {"operations": ["write"], "objectSizes": [4096 * (n + 1) for n in range(sizes)]}
    axes = {"concurrency": list(range(1, depths + 1)), "clients": list(range(1, points // sizes // depths + 1))}
    return {"workloads": [workload(rados=rados, repetitions=repetitions, **axes)]}


def records(plan) -> list[str]:
    """Each trial is a copy of a real one."""
    real = exported("sweep").records
    trial = next(record for record in real if isinstance(record, TrialRecord) and record.key.only_writes)
    trials = (
        trial.replace(point=index, key=point.key, repetition=repetition)
        for repetition in range(plan.points[0].repetitions)
        for index, point in enumerate(plan.points)
    )
    return [record.model_dump_json(exclude_none=True) for record in (real[0], *trials, OutcomeRecord(at=NOON))]


def finished(fields: dict) -> Stored:
    plan = planned(fields)
    texts, outcome = records(plan), Outcome(reason="Succeeded", message="")
    seen = large.seen(plan, texts, step="Done", outcome=outcome, finished_at=NOON)
    seen = replace(seen, judgement=judgement.afresh(seen, judgement.due(seen), seen.log))
    return Stored(
        seen.benchmark | {"spec": spec(**fields), "status": status.of_run(seen, seen.state, None).to_json()}, texts
    )


def planning_points(points: int) -> Job:
    return functools.partial(planned, sweep(points))


def planning_osds(osds: int) -> Job:
    return functools.partial(large.on_drives, *large.machines(osds // 10))


def making_objects(osds: int) -> Job:
    plan = planning_osds(osds)()
    return lambda: large.run_objects(plan.replace())


def releasing(osds: int) -> Job:
    """From the stored state on, with half of the nodes done."""
    plan = planning_osds(osds)()
    done = plan.placement.osd[::2]
    wiped = [medium.name for node in done for medium in plan.layout.media_on(node)]
    ended = {"outcome": Outcome(reason="Succeeded", message=""), "teardown_at": NOON}
    seen = large.seen(plan, step="Release", wiped=wiped, released=done, **ended)
    seen, stored = replace(seen, namespace={"metadata": {}}, contents=NamespaceContents()), seen.state.model_dump_json()
    return lambda: decide(replace(seen, state=RunState.model_validate_json(stored)))


def reading_records(points: int, repetitions: int = 1) -> Job:
    """As after a restart: all of them at once."""
    plan = planned(sweep(points, repetitions))
    texts = records(plan)
    return lambda: status.of_run(seen := large.seen(plan, texts), seen.state, None).to_json()


def queueing(waiting: int) -> Job:
    return functools.partial(decide, large.behind(waiting))


def judging(cells: int, each: int, points: int) -> Job:
    """From the campaign's spec and its benchmarks' status to verdicts."""
    matrix = {"cluster.config.osd.osd_max_backfills": list(range(1, 11)), "cluster.config.osd.osd_op_num_shards": []}
    matrix = dict(zip(matrix, (list(range(1, n + 1)) for n in (min(cells, 10), max(cells // 10, 1))), strict=True))
    written = campaign_spec(sweep(points), matrix=matrix, builds=each)
    shown = subject_of(finished(sweep(points))).status

    def job() -> object:
        found = plan_campaign(written, NOON)
        check_round(OWNER, found, facts, allowed)
        made = [read_build({"metadata": {"name": str(number)}}, shown, None) for number in range(cells * each)]
        stating = [dataclasses.replace(build, configuration=number % cells) for number, build in enumerate(made)]
        round_ = Round(number=1, trigger="Spec", recipe="", seed=1, builds=len(made), started_at=NOON)
        return assess(found, round_, stating)

    facts, allowed = Facts(nodes=nodes()), settings()
    return job


def only_in_records(points: int) -> Stored:
    """Rows past the limit of status are worked out anew. So that both sizes do the same work, all of them are."""
    stored = finished(sweep(points))
    stored.resource["status"] |= {"results": None, "resultsOmitted": points}
    return stored


def exporting(points: int) -> Job:
    stored = only_in_records(points)
    return lambda: read_export(write_export(stored), "it")


def reporting(render: Callable[[list], str], points: int) -> Job:
    stored = only_in_records(points)
    return lambda: render([subject_of(stored)])


# What grows → its limit, and the job of a size.
JOBS: dict[str, tuple[int, Callable[[int], Job]]] = {
    "planning, by points": (MAX_POINTS, planning_points),
    "planning, by OSDs": (MAX_OSDS, planning_osds),
    "a run's objects, by OSDs": (MAX_OSDS, making_objects),
    "a pass of the teardown, by OSDs": (MAX_OSDS, releasing),
    "a pass over records, by points": (MAX_POINTS, reading_records),
    "a pass over records, by repetitions": (100, functools.partial(reading_records, 5)),
    "a pass of admission, by queued benchmarks": (MAX_QUEUED, queueing),
    "a campaign's round, by cells": (MAX_BUILDS // 2, lambda cells: judging(cells, 2, 10)),
    "a campaign's round, by builds": (MAX_BUILDS // 2, lambda each: judging(2, each, 10)),
    "a campaign's round, by points": (MAX_ROWS // 10, lambda points: judging(2, 5, points)),
    "an export, by points": (MAX_POINTS, exporting),
    "a report in Markdown, by points": (MAX_POINTS, functools.partial(reporting, report.markdown)),
    "a report in HTML, by points": (MAX_POINTS, functools.partial(reporting, report.html)),
}


def cpu_seconds(job: Job, times: int) -> float:
    """With the collector off, whose turns fall on whichever job is running."""
    gc.collect()
    gc.disable()
    began = time.process_time()
    for _ in range(times):
        job()
    gc.enable()
    return (time.process_time() - began) / times


def peak_bytes(job: Job) -> int:
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def measure(name: str, limit: int, job_of: Callable[[int], Job]) -> list[Target]:
    usual, most = job_of(limit // 10), job_of(limit)
    usual()
    rounds = [(cpu_seconds(usual, 3), cpu_seconds(most, 1)) for _ in range(ROUNDS)]
    seconds, peaks = [min(side) for side in zip(*rounds, strict=True)], [peak_bytes(job) for job in (usual, most)]
    print(
        f"{name}: {limit // 10} take {seconds[0]:.3f} s and {peaks[0] / 2**20:.1f} MiB;"
        f" {limit} take {seconds[1]:.3f} s and {peaks[1] / 2**20:.1f} MiB",
        flush=True,
    )
    return [
        Target(f"{name}: time, for ten times the job", seconds[1] / seconds[0], at_most=MOST_GROWTH),
        Target(f"{name}: memory, for ten times the job", peaks[1] / peaks[0], at_most=MOST_GROWTH),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the jobs whose names have one of these")
    words = parser.parse_args().words or [""]
    chosen = [name for name in JOBS if any(word in name for word in words)]
    conclude([target for name in chosen for target in measure(name, *JOBS[name])])


if __name__ == "__main__":
    main()
