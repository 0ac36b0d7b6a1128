"""One pass over one CephBenchmarkCampaign. Its benchmarks go with it, and the finalizer of each tears its run down."""

import asyncio
import contextlib
from dataclasses import replace
from datetime import UTC, datetime

from cephbench.analysis.compare.across_builds import Build
from cephbench.api import API_VERSION
from cephbench.api.base import Json
from cephbench.api.reference import Ref, is_deleting
from cephbench.api.refusal import Refusal
from cephbench.api.spec import benchmark
from cephbench.api.status.benchmark import FINAL_PHASES, BenchmarkStatus
from cephbench.api.status.campaign import KIND, CampaignStatus, Round
from cephbench.controller.benchmark.records import RecordsLost, read_copies
from cephbench.controller.decide import restores
from cephbench.controller.decide.campaign import rounds
from cephbench.controller.decide.campaign.history import RECENT_ROUNDS, history_of, is_behind, rounds_to_read
from cephbench.controller.decide.campaign.snapshot import CampaignSnapshot
from cephbench.controller.decide.campaign.status import events_between
from cephbench.controller.decide.snapshot import Create, Delete
from cephbench.controller.runtime.status_writer import StatusWriter, described, say_failed, say_retrying, write_status
from cephbench.controller.runtime.work_queue import FailedPasses
from cephbench.kube.client import ApiError, Kube, ignoring
from cephbench.kube.facts import read_facts
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results.builds import CAMPAIGN_LABEL, campaign_of, configuration_of, did_harm, failure, read_build
from cephbench.results.history.figures import RoundFigures, figures_of, sides_of
from cephbench.results.history.remembering import Past, remembered
from cephbench.results.strategies.registry import assess_round

# Several times what status has room for. It bounds the memory of a pass that reads a hundred large rounds.
_MOST_FIGURES = 100_000
_GONE = ("Deleted", "RecordsLost")


class CampaignReconciler:
    def __init__(self, kube: Kube, settings: Settings, write: StatusWriter = write_status) -> None:
        self._kube = kube
        self._settings = settings
        self._write = write
        self._failed_passes = FailedPasses()

    async def reconcile(self, owner: Owner) -> float | None:
        campaign = await self._kube.get(Ref(API_VERSION, KIND, owner.namespace, owner.name))
        if not campaign or campaign["metadata"]["uid"] != owner.uid:
            return None
        if is_deleting(campaign):
            await self._delete_unfinished(owner, campaign)
            return None
        try:
            again_in = await self._pass(campaign)
        except ApiError:
            raise
        except Exception as error:
            # It holds nothing itself, and the first pass that succeeds writes its conditions anew.
            if self._failed_passes.has_lasted(owner):
                await say_failed(self._kube, campaign, f"the operator keeps trying after {described(error)}")
            else:
                await say_retrying(self._kube, campaign, error)
            raise
        self._failed_passes.forget(owner)
        return again_in

    async def _delete_unfinished(self, owner: Owner, campaign: Json) -> None:
        """Kubernetes deletes the builds only once the campaign has gone, and that may be waiting for the bucket."""
        if "orphan" in campaign["metadata"].get("finalizers", ()):
            return
        kind = Ref(API_VERSION, benchmark.KIND, owner.namespace)
        for child in await self._kube.find(kind, labels=f"{CAMPAIGN_LABEL}={owner.uid}"):
            if campaign_of(child["metadata"]) == owner and child.get("status", {}).get("phase") not in FINAL_PHASES:
                await self._kube.delete(Ref.of(child))

    async def _pass(self, campaign: Json) -> float | None:
        if not restores.first_uid(campaign["metadata"]):
            # The change brings another pass if there is work.
            await self._kube.merge(Ref.of(campaign), restores.marking(campaign["metadata"]))
            return None
        seen = await self._observe(CampaignSnapshot.of(campaign, self._settings, datetime.now(UTC)))
        # With the facts it plans every entry or value, which takes seconds for a long list.
        decision = await asyncio.to_thread(rounds.decide, seen) if seen.facts else rounds.decide(seen)
        try:
            for action in decision.actions:
                await self._act(action)
        except ApiError as error:
            if error.status != 409:
                with contextlib.suppress(ApiError):
                    await self._write_status(seen, rounds.hindered(seen, decision, str(error)))
            raise
        await self._write_status(seen, decision.status)
        return decision.again_in

    async def _act(self, action: rounds.BuildAction) -> None:
        match action:
            case Create(body):
                await self._kube.create(body)
            case Delete(ref):
                await self._kube.delete(ref)
            case rounds.StopBuild(ref):
                with ignoring(404):
                    await self._kube.merge(ref, {"spec": {"stop": True}})

    async def _child(self, seen: CampaignSnapshot, name: str) -> Json | None:
        return await self._kube.get(Ref(API_VERSION, benchmark.KIND, seen.owner.namespace, name))

    async def _observe(self, seen: CampaignSnapshot) -> CampaignSnapshot:
        plan = seen.campaign_plan
        if seen.restored_from:
            return seen
        at_stake = seen.at_stake
        kept = await self._read_round(seen, at_stake) if at_stake else []
        if at_stake:
            seen = replace(seen, lost_builds=sum(build.failure in _GONE for build in kept[: at_stake.made]))
        if not isinstance(plan, CampaignPlan):
            return seen
        # The builds are read by name, not by label: anyone can set or remove a label.
        of_interest = [*(r for r in seen.rounds if not r.finished_at), *seen.expired(plan)]
        children, stated = {}, {}
        for round_ in of_interest:
            for name in seen.names(round_):
                if child := await self._child(seen, name):
                    children[name] = rounds.build_state(seen.owner, round_, child)
                    stated[name] = None if children[name] == "Foreign" else configuration_of(child)
        seen = replace(seen, children=children, stated=stated)
        if ended := seen.to_assess(plan):
            past = await self._read_past(seen, plan, ended)
            builds = kept if ended is at_stake else await self._read_round(seen, ended)
            # A long search takes seconds to choose its next build, and so do thousands of series.
            found = await asyncio.to_thread(assess_round, plan, ended, builds, past)
            return replace(seen, assessment=found, facts=await read_facts(self._kube) if found.proposed else None)
        if is_behind(seen, plan) and (past := await self._read_past(seen, plan, None)):
            return replace(seen, caught_up=await asyncio.to_thread(remembered, past, plan))
        return replace(seen, facts=await read_facts(self._kube)) if seen.wants_round(plan) else seen

    async def _read_past(self, seen: CampaignSnapshot, plan: CampaignPlan, judged: Round | None) -> Past | None:
        if not (history := history_of(seen, plan)):
            return None
        earlier: list[RoundFigures] = []
        for round_ in rounds_to_read(seen, plan, history, judged):
            if len(earlier) >= RECENT_ROUNDS and sum(len(each.figures) for each in earlier) > _MOST_FIGURES:
                history = history if history.rounds else history.replace(dropped_through=round_.number)
                break
            earlier.insert(0, figures_of(round_, sides_of(await self._read_round(seen, round_)), plan.spec.metrics))
        return Past(history, earlier, seen.owner.uid)

    async def _read_round(self, seen: CampaignSnapshot, round_: Round) -> list[Build]:
        made, stopped = [], False
        for name in seen.names(round_):
            if not (child := await self._child(seen, name)):
                made.append(Build(name, "NotStarted", met_expectations=None) if stopped else Build(name, "Deleted"))
            elif rounds.build_state(seen.owner, round_, child) == "Foreign":
                made.append(Build(name, "NameTaken"))
            else:
                made.append(await self._build(child))
                stopped = stopped or did_harm(child)
        return made

    async def _build(self, child: Json) -> Build:
        try:
            status = BenchmarkStatus.model_validate(child["status"])
        except ValueError:
            return read_build(child, BenchmarkStatus(), "OperatorError")
        if status.results_omitted and not failure(status):
            try:
                points = (await read_copies(self._kube, child)).measured()
                status = status.replace(results=[point.row for point in points])
            except (RecordsLost, Refusal, ValueError):
                return read_build(child, status, "RecordsLost")
        return read_build(child, status, failure(status))

    async def _write_status(self, seen: CampaignSnapshot, new: CampaignStatus) -> None:
        await self._write(self._kube, seen.campaign, seen.status, new, events_between(seen.status, new))
