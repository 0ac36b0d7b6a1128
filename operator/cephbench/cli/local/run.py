"""Manifests on this machine, one after another. A campaign gets one round, by the operator's own decisions."""

import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from cephbench.analysis.across_builds import Build
from cephbench.api.base import Json
from cephbench.api.benchmark import BenchmarkSpec
from cephbench.api.campaign_status import Round
from cephbench.api.refusal import parse
from cephbench.cli.local import machine
from cephbench.cli.local.benchmark import LocalRun
from cephbench.cli.manifests import Manifest
from cephbench.cli.progress import Display
from cephbench.cli.subjects import LOCAL_ANNOTATION, Benchmark, Stored, benchmarks_of, subject_of
from cephbench.controller.assessing import assess
from cephbench.controller.decide.campaign import builds, rounds
from cephbench.controller.decide.campaign.snapshot import Assessment, CampaignSnapshot
from cephbench.controller.decide.snapshot import Create
from cephbench.plan.campaign import Outline
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings


def _admitted(body: Json, name: str, spec: Json) -> Json:
    """With what an API server would add."""
    metadata = {"namespace": "local"} | body["metadata"] | {"name": name, "uid": str(uuid.uuid4()), "generation": 1}
    metadata["annotations"] = metadata.get("annotations", {}) | {LOCAL_ANNOTATION: "true"}
    metadata["creationTimestamp"] = f"{datetime.now(UTC):%FT%TZ}"
    return body | {"metadata": metadata, "spec": spec}


def _prepared(body: Json, name: str, settings: Settings) -> LocalRun:
    spec = parse(BenchmarkSpec, body["spec"])
    resource = _admitted(body, name, spec.to_json())
    plan = machine.plan_locally(Owner.model_validate(resource["metadata"]), spec, settings)
    return LocalRun(resource, plan, settings)


async def _assess(outline: Outline, round_: Round, made: Sequence[Benchmark]) -> Assessment:
    def build(benchmark: Benchmark) -> Build:
        name, status = benchmark.name, benchmark.status
        failure = builds.failure(status)
        return Build(name, failure) if failure else builds.build(name, status, status.results or [])

    sides = builds.sides(outline, round_, list(map(build, made)))
    met = [benchmark.status.holds("ExpectationsMet") for benchmark in made if benchmark.spec.expect]
    return await assess(outline, round_.number, sides, met)


async def _campaign(manifest: Manifest, settings: Settings, display: Display) -> Stored:
    outline, made = manifest.outline(), list[Stored]()
    resource = _admitted(manifest.body, manifest.name, outline.spec.to_json())
    facts = machine.facts([parse(BenchmarkSpec, arm.written) for arm in outline.arms])
    while True:
        seen = CampaignSnapshot.of(resource, machine.opened(settings), datetime.now(UTC))
        if seen.status.holds("Finished"):
            return Stored(resource, benchmarks=made)
        seen = replace(seen, children={child.resource["metadata"]["name"]: "Finished" for child in made})
        if not seen.rounds:
            seen = replace(seen, facts=facts)
        elif len(made) == seen.rounds[0].builds:
            benchmarks = benchmarks_of(subject_of(Stored(resource, benchmarks=made)))
            seen = replace(seen, assessment=await _assess(outline, seen.rounds[0], benchmarks))
        decision = rounds.decide(seen)
        resource = resource | {"status": decision.status.to_json()}
        for body in (action.body for action in decision.actions if isinstance(action, Create)):
            run = _prepared(body, body["metadata"]["name"], settings)
            made.append(await run.run(display.watcher(manifest.name, decision.status), live=display.is_live))


async def run_locally(manifests: Sequence[Manifest], settings: Settings) -> AsyncIterator[Stored]:
    for manifest in manifests:
        with manifest.blamed():
            for plan in machine.plan_all(manifest, settings).values():
                machine.check_installed(plan)
    for manifest in manifests:
        with manifest.blamed(), Display() as display:
            if manifest.is_campaign:
                stored = await _campaign(manifest, settings, display)
            else:
                run = _prepared(manifest.body, manifest.name, settings)
                stored = await run.run(display.watcher(manifest.name), live=display.is_live)
        yield stored
