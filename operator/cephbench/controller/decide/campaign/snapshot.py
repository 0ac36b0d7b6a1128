"""What a pass over a campaign has seen. Its status is its only stored state, and its benchmarks tell the rest."""

import functools
import itertools
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from cephbench.api.base import Json
from cephbench.api.refusal import Refusal
from cephbench.api.status.campaign import CampaignStatus, Round
from cephbench.api.status.history import History
from cephbench.controller.decide import restores
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.plan.checks.further import with_all_else
from cephbench.plan.facts import Facts
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results.judge_round import Assessment

# Foreign: it has the name of one of the campaign's benchmarks, but the campaign does not own it.
# Harmful: it has finished, and an existing cluster lost its health under it.
BuildState = Literal["Unfinished", "Deleting", "Finished", "Harmful", "Foreign"]
# Status has to stay within etcd's limit on one object, however long the bucket is down.
_MOST_SPARED_ROUNDS = 100


@dataclass(frozen=True)
class CampaignSnapshot:
    campaign: Json
    settings: Settings
    now: datetime
    owner: Owner
    status: CampaignStatus
    campaign_plan: CampaignPlan | Refusal
    # The UID that it had in the backup, for as long as it is held.
    restored_from: str | None = None
    # Each of these is read only in a pass that needs it.
    facts: Facts | None = None
    children: dict[str, BuildState] = field(default_factory=dict)
    # The configuration that each of its own builds states.
    stated: dict[str, int | None] = field(default_factory=dict)
    assessment: Assessment | None = None
    # The history once it has caught up, in a pass that judges no round.
    caught_up: History | None = None
    # How many builds of the round `at_stake` are gone. Status is then all that is left of its results.
    lost_builds: int = 0

    @classmethod
    def of(cls, campaign: Json, settings: Settings, now: datetime) -> Self:
        status = CampaignStatus.model_validate(campaign.get("status", {}))
        metadata = campaign["metadata"]
        restored_from = restores.restored_from(metadata) if status.uid != metadata["uid"] else None
        if not restored_from and status.uid not in (None, metadata["uid"]):
            # The builds of its rounds were another's, but the figures and the open regressions still hold.
            status = CampaignStatus(history=status.history)
        accepted = bool(status.progress) and status.observed_generation == metadata.get("generation")
        planned = functools.partial(plan_campaign, now=now, accepted=accepted)
        try:
            spelt_out: CampaignPlan | Refusal = with_all_else(campaign["spec"], planned)
        except Refusal as refusal:
            spelt_out = refusal
        return cls(campaign, settings, now, Owner.model_validate(metadata), status, spelt_out, restored_from)

    @property
    def rounds(self) -> list[Round]:
        return self.status.rounds or []

    @property
    def next_number(self) -> int:
        """A campaign that was restored has a history, and no rounds."""
        history = self.status.history
        return max(self.rounds[0].number if self.rounds else 0, history.last_round if history else 0) + 1

    def names(self, round_: Round) -> list[str]:
        """The names of a round's benchmarks, in the order in which they run."""
        prefix = f"{self.owner.short_name}-{self.owner.run_id}-{round_.number}"
        return [f"{prefix}-{position + 1:03d}" for position in range(round_.builds)]

    def done(self, round_: Round) -> int:
        """The builds that are not waited for. After a harmful one that is all, since the next would do the same."""
        states = [self.children.get(name) for name in self.names(round_)]
        return round_.builds if "Harmful" in states else sum(each in ("Finished", "Foreign") for each in states)

    def unfinished(self, round_: Round) -> list[str]:
        return [name for name in self.names(round_) if self.children.get(name) in ("Unfinished", "Deleting")]

    def made(self, round_: Round) -> int:
        """The position of the last build that has been made."""
        own = (self.children.get(name, "Foreign") != "Foreign" for name in self.names(round_))
        return max((position for position, is_made in enumerate(own, 1) if is_made), default=0)

    def expired(self, plan: CampaignPlan) -> list[Round]:
        """The rounds past the history. One that the archive lacks stays, since the outbox may lack it too."""
        past = [round_ for round_ in self.rounds if round_.finished_at][plan.spec.history :]
        spared = [round_.number for round_ in past if self._awaits_archive(round_)][:_MOST_SPARED_ROUNDS]
        return [round_ for round_ in past if round_.number not in spared]

    def _awaits_archive(self, round_: Round) -> bool:
        folder = self.settings.archive.folder
        return bool(folder and round_.builds and not (round_.archive and round_.archive.url.startswith(folder)))

    def due_at(self, plan: CampaignPlan) -> datetime | None:
        """The scheduled time that a round should now be started for."""
        since = self.status.next_round_at
        if not (plan.schedule and since) or plan.spec.suspend or running(self.rounds, plan):
            return None
        return plan.schedule.due(since, self.now)

    def wants_round(self, plan: CampaignPlan) -> bool:
        is_requested = has_new_trigger(self.rounds, plan) and not running(self.rounds, plan)
        return not own_rounds(self.rounds, plan) or is_requested or self.due_at(plan) is not None

    @property
    def at_stake(self) -> Round | None:
        """The finished round whose results an edit would have judged again, or set aside while it is refused."""
        plan = self.campaign_plan
        if isinstance(plan, CampaignPlan) and own_rounds(self.rounds, plan):
            return outruled(self.rounds, plan)
        return next((round_ for round_ in self.rounds if round_.judged_by), None)

    def to_assess(self, plan: CampaignPlan) -> Round | None:
        """A round whose builds have all ended, or else the last one if an edit has changed what it is judged by."""
        current = running(self.rounds, plan)
        if current and self.done(current) == current.builds:
            return current
        if current and current.stopped_after is not None and not self.unfinished(current):
            return current
        return None if self.lost_builds else outruled(self.rounds, plan)


def own_rounds(rounds: list[Round], plan: CampaignPlan) -> list[Round]:
    """The newest rounds, as far back as they ran the present spec."""
    follows, seed = functools.cache(plan.follows), plan.spec.seed

    def is_own(round_: Round) -> bool:
        if round_.seed != seed or round_.reason == "Superseded":
            return False
        return follows(round_.recipe) or bool(round_.meaning and round_.meaning == plan.meaning)

    return list(itertools.takewhile(is_own, rounds))


def running(rounds: list[Round], plan: CampaignPlan) -> Round | None:
    return next((round_ for round_ in own_rounds(rounds, plan) if not round_.finished_at), None)


def has_new_trigger(rounds: list[Round], plan: CampaignPlan) -> bool:
    """A value that comes back is not new, since Flux undoes an edit that was made by hand."""
    return plan.spec.trigger not in (None, *(round_.trigger_value for round_ in own_rounds(rounds, plan)))


def awaits_request(rounds: list[Round], plan: CampaignPlan) -> bool:
    """Whether a round was asked for and has not ended. The outcome of the one before must not pass for its own."""
    current = running(rounds, plan)
    return has_new_trigger(rounds, plan) or bool(current and current.trigger == "Request")


def last_finished(rounds: list[Round], plan: CampaignPlan) -> Round | None:
    own = own_rounds(rounds, plan)[: None if plan.links_rounds else 1]
    return next((round_ for round_ in own if round_.finished_at), None)


def outruled(rounds: list[Round], plan: CampaignPlan) -> Round | None:
    """The last finished round, if it was judged by other rules than the present ones."""
    last = last_finished(rounds, plan)
    return last if last and last.builds and last.judged_by != plan.rules else None
