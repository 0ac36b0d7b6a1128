"""Manifests on this machine, one after another. A campaign gets one round, by the operator's own decisions."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from cephbench.analysis.compare.across_builds import Build
from cephbench.api.base import Json
from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.campaign import CampaignProgress, CampaignStatus
from cephbench.cli.input.manifests import Manifest, for_all
from cephbench.cli.local import machine
from cephbench.cli.local.benchmark import LocalRun
from cephbench.cli.output.progress import Display
from cephbench.cli.stopping import Stop
from cephbench.controller.decide.campaign import rounds
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot
from cephbench.controller.decide.campaign.status import concluded
from cephbench.controller.decide.conditions import ended, stamp
from cephbench.controller.decide.snapshot import Create
from cephbench.exports.loaded import LOCAL_ANNOTATION, Stored, benchmarks_of, subject_of
from cephbench.plan.campaign.configurations import laid_over
from cephbench.plan.facts import Facts
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results.builds import configuration_of, failure, read_build
from cephbench.results.judge_round import Assessment
from cephbench.results.strategies.registry import assess_round


def _admitted(body: Json, name: str, spec: Json) -> Json:
    """The resource, with what an API server would add."""
    metadata = {"namespace": "local"} | body["metadata"] | {"name": name, "uid": str(uuid.uuid4()), "generation": 1}
    metadata["annotations"] = metadata.get("annotations", {}) | {LOCAL_ANNOTATION: "true"}
    metadata["creationTimestamp"] = f"{datetime.now(UTC):%FT%TZ}"
    return body | {"metadata": metadata, "spec": spec}


def _prepared(body: Json, name: str, settings: Settings) -> LocalRun:
    spec = parse(BenchmarkSpec, body["spec"])
    resource = _admitted(body, name, spec.to_json())
    plan = machine.plan_locally(Owner.model_validate(resource["metadata"]), spec, settings)
    return LocalRun(resource, plan, settings.policy.max_log_size_per_run)


def _refused(body: Json, refusal: Refusal) -> Stored:
    """A build as the operator leaves one that it refuses."""
    conditions = stamp(ended(refusal.reason, str(refusal)), BenchmarkStatus(), 1, datetime.now(UTC))
    status = BenchmarkStatus(phase="Failed", observed_generation=1, conditions=list(conditions))
    return Stored(_admitted(body, body["metadata"]["name"], body["spec"]) | {"status": status.to_json()})


class _LocalCampaign:
    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._name, self._campaign_plan, self._settings = manifest.name, manifest.campaign_plan(), settings
        self._resource = _admitted(manifest.body, manifest.name, self._campaign_plan.spec.to_json())
        self._made: list[Stored] = []

    def _seen(self) -> CampaignSnapshot:
        seen = CampaignSnapshot.of(self._resource, machine.opened(self._settings), datetime.now(UTC))
        stated = {child.resource["metadata"]["name"]: configuration_of(child.resource) for child in self._made}
        return replace(seen, children=dict.fromkeys(stated, "Finished"), stated=stated)

    def _store(self, status: CampaignStatus) -> Stored:
        self._resource = self._resource | {"status": status.to_json()}
        return Stored(self._resource, benchmarks=self._made)

    async def run(self, display: Display, stop: Stop) -> Stored:
        status = rounds.decide(replace(self._seen(), facts=self._facts())).status
        stored = self._store(status)
        if not status.rounds:
            return stored
        while self._has_next_build() and not (stop.by or stop.after_trial):
            decision = rounds.decide(self._seen())
            self._store(decision.status)
            (body,) = (action.body for action in decision.actions if isinstance(action, Create))
            try:
                run = _prepared(body, body["metadata"]["name"], self._settings)
                self._made.append(await run.run(display, stop, self._name, decision.status))
            except (Refusal, OSError) as error:
                is_candidate = (configuration_of(body) or 0) >= len(self._campaign_plan.configurations)
                if not (is_candidate and isinstance(error, Refusal)):
                    # The disk may have filled since the start. The builds so far are kept.
                    return self._ended(f"the next build could not start ({error})")
                self._made.append(_refused(body, error))
        return self._ended(f"{stop.by.name} stopped it" if stop.by else None)

    def _facts(self, proposed: Sequence[Json] = ()) -> Facts:
        """There are as many nodes as the largest configuration asks for."""
        plan = self._campaign_plan
        specs = machine.specs_of(plan)
        for values in proposed:
            with contextlib.suppress(Refusal):
                spec = parse(BenchmarkSpec, laid_over(plan.spec.template.spec, None, values).written)
                machine.facts([spec])
                specs.append(spec)
        return machine.facts(specs)

    def _has_next_build(self) -> bool:
        while len(self._made) == self._seen().rounds[0].builds:
            if not (found := self._assessed()).goes_on:
                return False
            seen = replace(self._seen(), assessment=found, facts=self._facts(found.proposed))
            self._store(rounds.decide(seen).status)
        return True

    def _builds(self) -> list[Build]:
        ran = benchmarks_of(subject_of(Stored(self._resource, benchmarks=self._made)))
        return [read_build(each.resource, each.status, failure(each.status)) for each in ran]

    def _assessed(self) -> Assessment:
        round_, made = self._seen().rounds[0], self._builds()
        unmade = [
            Build(f"build {n + 1}", "Interrupted", met_expectations=None) for n in range(len(made), round_.builds)
        ]
        return assess_round(self._campaign_plan, round_, made + unmade)

    def _ended(self, interruption: str | None) -> Stored:
        round_, made = self._seen().rounds[0], self._builds()
        whole, total = sum(build.failure not in ("Interrupted", "Stopped") for build in made), round_.builds
        if whole < total:
            self._store(self._seen().status.replace(rounds=[round_.replace(stopped_after=len(made))]))
        seen = self._seen()
        status = rounds.decide(replace(seen, assessment=replace(self._assessed(), further=[], proposed=[]))).status
        if not (interruption and status.rounds and whole < total):
            return self._store(status)
        cut = status.rounds[0].replace(reason="Interrupted", message=f"{interruption} after {whole} of {total} builds")
        progress = CampaignProgress(done=len(made), total=total)
        return self._store(concluded(seen, self._campaign_plan, status.replace(rounds=[cut], progress=progress)))


async def run_locally(manifests: Sequence[Manifest], settings: Settings, stop: Stop) -> AsyncIterator[Stored]:
    def check(manifest: Manifest) -> None:
        with manifest.blamed():
            for plan in machine.plan_all(manifest, settings).values():
                machine.check_installed(plan)

    for_all(manifests, check)
    for manifest in manifests:
        if stop.is_asked:
            return
        with manifest.blamed(), Display() as display, stop.taking_requests():
            if manifest.is_campaign:
                stored = await _LocalCampaign(manifest, settings).run(display, stop)
            else:
                stored = await _prepared(manifest.body, manifest.name, settings).run(display, stop, manifest.name)
        yield stored
