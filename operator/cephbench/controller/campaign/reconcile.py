"""One pass over one CephBenchmarkCampaign. It has no finalizer: its benchmarks go with it, and each has its own."""

import contextlib
import logging
from dataclasses import replace
from datetime import UTC, datetime

from cephbench.analysis.compare.across_builds import Build, ConfigurationResults
from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.api.refusal import Refusal
from cephbench.api.spec import benchmark
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.campaign import KIND, CampaignStatus, Round
from cephbench.controller.benchmark.judging import RecordsLost, read_copies
from cephbench.controller.decide import restores
from cephbench.controller.decide.campaign import builds, rounds
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot, baseline, expired, to_assess, wants_round
from cephbench.controller.decide.campaign.status import events_between
from cephbench.controller.decide.snapshot import Create, is_deleting
from cephbench.controller.runtime.event_sink import emit
from cephbench.controller.runtime.failed_passes import FailedPasses, described, say_failed, say_retrying
from cephbench.kube.client import ApiError, Kube
from cephbench.kube.facts import read_facts
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results.judge_round import Assessment, assess, summed_up

logger = logging.getLogger(__name__)


class CampaignReconciler:
    def __init__(self, kube: Kube, settings: Settings) -> None:
        self._kube = kube
        self._settings = settings
        self._failed_passes = FailedPasses()

    async def reconcile(self, owner: Owner) -> float | None:
        campaign = await self._kube.get(Ref(API_VERSION, KIND, owner.namespace, owner.name))
        if not campaign or campaign["metadata"]["uid"] != owner.uid or is_deleting(campaign):
            return None
        try:
            again_in = await self._pass(campaign)
        except ApiError:
            raise
        except Exception as error:
            # It holds nothing itself, and the first pass that succeeds writes its conditions anew.
            if self._failed_passes.is_spent(owner):
                await say_failed(self._kube, campaign, f"the operator keeps trying after {described(error)}")
            else:
                await say_retrying(self._kube, campaign, error)
            raise
        self._failed_passes.restore(owner)
        return again_in

    async def _pass(self, campaign: Json) -> float | None:
        if not restores.is_marked(campaign["metadata"]):
            # The change brings another pass if there is work.
            await self._kube.merge(Ref.of(campaign), restores.marking(campaign["metadata"]))
            return None
        seen = await self._observe(CampaignSnapshot.of(campaign, self._settings, datetime.now(UTC)))
        decision = rounds.decide(seen)
        try:
            for action in decision.actions:
                await (self._kube.create(action.body) if isinstance(action, Create) else self._kube.delete(action.ref))
        except ApiError as error:
            if error.status != 409:
                with contextlib.suppress(ApiError):
                    await self._write_status(seen, rounds.hindered(seen, decision, str(error)))
            raise
        await self._write_status(seen, decision.status)
        return decision.again_in

    async def _child(self, seen: CampaignSnapshot, name: str) -> Json | None:
        return await self._kube.get(Ref(API_VERSION, benchmark.KIND, seen.owner.namespace, name))

    async def _observe(self, seen: CampaignSnapshot) -> CampaignSnapshot:
        campaign_plan = seen.campaign_plan
        if seen.restored_from or not isinstance(campaign_plan, CampaignPlan):
            return seen
        # By name, not by label: anyone can set or remove a label.
        of_interest = [*(r for r in seen.rounds if not r.finished_at), *expired(seen.rounds, campaign_plan)]
        children = {
            name: builds.build_state(seen.owner, round_, child)
            for round_ in of_interest
            for name in seen.names(round_)
            if (child := await self._child(seen, name))
        }
        seen = replace(seen, children=children)
        if round_ := to_assess(seen, campaign_plan):
            return replace(seen, assessment=await self._assess(seen, campaign_plan, round_))
        return replace(seen, facts=await read_facts(self._kube)) if wants_round(seen, campaign_plan) else seen

    async def _assess(self, seen: CampaignSnapshot, campaign_plan: CampaignPlan, round_: Round) -> Assessment:
        earlier = [
            summed_up(campaign_plan, (await self._read_round(seen, campaign_plan, before))[0])
            for before in baseline(seen.rounds, campaign_plan, round_)
        ]
        sides, met = await self._read_round(seen, campaign_plan, round_)
        return assess(campaign_plan, round_.number, sides, met, earlier)

    async def _read_round(
        self, seen: CampaignSnapshot, campaign_plan: CampaignPlan, round_: Round
    ) -> tuple[list[ConfigurationResults], list[bool]]:
        """Its sides, and for each build with expectations whether it met them."""
        made, met, stopped = [], [], False
        for name, configuration in zip(seen.names(round_), campaign_plan.order(round_.seed), strict=True):
            child = await self._child(seen, name)
            ours = child if child and builds.build_state(seen.owner, round_, child) != "Foreign" else None
            why = "NameTaken" if child else "NotStarted" if stopped else "Deleted"
            stopped = stopped or bool(ours and builds.did_harm(ours))
            try:
                status = BenchmarkStatus.model_validate(ours["status"] if ours else {})
            except ValueError:
                ours, status, why = None, BenchmarkStatus(), "OperatorError"
            if campaign_plan.configurations[configuration].written.get("expect") and why != "NotStarted":
                met.append(status.holds("ExpectationsMet"))
            made.append(await self._build(ours, status) if ours else Build(name, why))
        return builds.sides(campaign_plan, round_, made), met

    async def _build(self, child: Json, status: BenchmarkStatus) -> Build:
        name, rows = child["metadata"]["name"], status.results or []
        if failure := builds.failure(status):
            return Build(name, failure)
        if status.results_omitted:
            try:
                rows = [point.row for point in (await read_copies(self._kube, child)).points]
            except (RecordsLost, Refusal, ValueError):
                return Build(name, "RecordsLost")
        return builds.build(name, status, rows)

    async def _write_status(self, seen: CampaignSnapshot, new: CampaignStatus) -> None:
        if new.to_json() == seen.status.to_json():
            return
        await self._kube.replace(seen.campaign | {"status": new.to_json()}, "status")
        for event in events_between(seen.status, new):
            logger.info("%s/%s %s: %s", seen.owner.namespace, seen.owner.name, event.reason, event.note)
            await emit(self._kube, seen.campaign, event)
