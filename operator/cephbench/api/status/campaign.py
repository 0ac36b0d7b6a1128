"""The status of a CephBenchmarkCampaign. It is also all that the operator stores about one."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field

from cephbench.api.base import Distinct, Model
from cephbench.api.status.benchmark import ArchivedExport, Condition, Conditioned, NodeCounts, Shrinking
from cephbench.api.status.bisection import BisectStatus
from cephbench.api.status.history import History
from cephbench.api.status.ranking import Ranking
from cephbench.api.status.search import SearchStatus
from cephbench.api.status.verdicts import MAX_COMPARISONS, MAX_DIFFERENCES, Comparison, Differences, Verdict

KIND = "CephBenchmarkCampaign"
PLURAL = "cephbenchmarkcampaigns"

# The fields of the status in which a kind of round says what it has come to.
OUTCOMES = ("bisect", "search", "ranking", "ranking_omitted")

CampaignPhase = Literal["Suspended", "Running", "Succeeded", "Failed", "Stopped"]


class CampaignProgress(Model):
    """How far the newest round is."""

    done: int
    """Builds that have ended, either way."""
    total: int
    """Builds that are known to be needed. With maxBuilds it grows while a comparison is undecided."""
    most: int | None = None
    """In a search or a bisection, the builds that total may grow to."""
    interval: Shrinking | None = None
    waiting_for: str | None = None
    """What has to happen next."""
    benchmark: str | None = None
    """The name of the build that is under way."""


class Candidate(Model):
    """A configuration that the spec does not list, and that a round came to by itself."""

    values: str
    """A field's path → its value, as JSON."""
    refused: str | None = None
    """Why it cannot be built on these nodes or under this policy."""


class Confirmation(Model):
    """The builds that a search or a bisection made afresh, only to compare two configurations."""

    configuration: int
    """The number of the one that is judged."""
    reference: int
    """The number of the other."""
    builds: list[int]
    """Their places in the round, counted from 0."""


class Round(Model):
    """One pass through every build of every variant and cell, or one search or bisection.

    Its builds are named `CAMPAIGN-ID-ROUND-POSITION`, and go when the campaign does. They keep to the nodes that the
    round was planned on, and wait for one that is away. To plan without such a node, change `seed`. An edit that is
    refused pauses the round until you take it back. A refusal that depends on the nodes or the policy is checked again
    each minute, or for a scheduled round at its next time. A build that is deleted during its round is made again. One
    that misses the template's `expect` still counts in the comparisons.
    """

    number: int
    """Counted from 1. Its benchmarks have it in their names, and in the label cephbench.io/round."""
    trigger: Literal["Spec", "Schedule", "Request"]
    """What started it. Request stands for a new value of spec.trigger."""
    trigger_value: str | None = None
    """The value of spec.trigger when it began."""
    recipe: str
    """A digest of template, variants, matrix and builds. When it and meaning change, a new round starts."""
    meaning: str | None = None
    """The same digest of what the specs come to, in which 4096 and 4Ki are alike."""
    seed: int
    """What the order of its builds follows from."""
    provisioner: Literal["rook", "direct"] | None = None
    """What auto came to, for all variants alike."""
    nodes: list[str] | None = None
    """The nodes that its builds may use. Only the newest round that was planned lists them."""
    node_counts: list[NodeCounts] | None = None
    """How many of them each variant and cell takes."""
    builds: int
    """The benchmarks that it consists of."""
    max_builds: int | None = None
    """The most builds of one variant and cell, if it builds until its comparisons are decided."""
    added: list[int] | None = None
    """For each of the builds that earlier results called for, the number of its configuration."""
    candidates: list[Candidate] | None = None
    """They are numbered on from the configurations that the spec lists. Only the newest round keeps them."""
    confirmations: list[Confirmation] | None = None
    """Only the newest round keeps them."""
    steered: bool | None = None
    """True for a search or a bisection, whose builds are no part of status.history."""
    stopped_after: int | None = None
    """The builds that had been made when it was asked to stop. It makes no more."""
    started_at: AwareDatetime
    """When it began."""
    finished_at: AwareDatetime | None = None
    """When it ended. Absent while it runs."""
    reason: str | None = None
    """How it ended: Succeeded, Stopped, Superseded by an edit, or why it failed."""
    message: str | None = None
    """The same for people."""
    failed_builds: int | None = None
    """Builds that were left out, in whole or in part.

    Beside a benchmark's own reasons, a build is left out as `UnlikeTheOthers` if its release, OSDs, pools or points
    differ from most builds of its variant. It is `Deleted` or `RecordsLost` if it or its records are gone, and
    `NotStarted` after an earlier build lost an existing cluster's health. With `NameTaken`, a benchmark that the
    campaign does not own has its name.
    """
    missed_expectations: int | None = None
    """Builds that did not meet the template's expect. Absent without one."""
    verdict: Verdict | None = None
    """The worst of its comparisons, in the order Worse, Inconclusive, Better, Same."""
    verdicts: dict[str, int] | None = None
    """How many comparisons came to each verdict."""
    judged_by: str | None = None
    """A digest of the reference, metrics, marginPercent and gate that it was judged by."""
    archive: ArchivedExport | None = None

    @property
    def made(self) -> int:
        """The builds that it has when it has ended."""
        return self.builds if self.stopped_after is None else self.stopped_after

    def extended(self, configurations: Sequence[int]) -> Self:
        added = [*(self.added or ()), *configurations]
        return self.replace(builds=self.builds + len(configurations), added=added or None)

    def confirming(self, configuration: int, reference: int, places: Sequence[int]) -> Self:
        known = {(each.configuration, each.reference): each.builds for each in self.confirmations or ()}
        known[configuration, reference] = [*known.get((configuration, reference), ()), *places]
        return self.replace(
            confirmations=[Confirmation(configuration=c, reference=r, builds=own) for (c, r), own in known.items()]
        )

    def reopened(self) -> Self:
        ending = ("finished_at", "reason", "message", "failed_builds", "missed_expectations", "verdict", "verdicts")
        return self.replace(**dict.fromkeys(ending), judged_by=None, archive=None)

    def outdated(self) -> Self:
        """Without what only the newest round needs."""
        return self.replace(nodes=None, node_counts=None, candidates=None, confirmations=None)


class CampaignStatus(Conditioned):
    """What happened. Only the operator writes it."""

    observed_generation: int = -1
    """The generation that this status speaks of; -1 until the operator has seen the resource."""
    answer: list[str] | None = None
    """The outcome in a few lines for people. `kubectl get` shows the first, and `kubectl describe` has them all first.

    The first line has the worst proven loss, or else the best proven gain. Programs should read the other fields.
    """
    phase: CampaignPhase | None = None
    """A summary of the conditions, for people."""
    conditions: Annotated[list[Condition], Distinct("type")] | None = None
    """Those of the last finished round of this spec. A scheduled round changes them only when it ends."""
    uid: str | None = None
    """The campaign that this status was written for. Another's status comes from a backup."""
    progress: CampaignProgress | None = None
    next_round_at: AwareDatetime | None = None
    """When the schedule next starts a round."""
    last_missed_at: AwareDatetime | None = None
    """When the schedule was last not kept, because a round was still running or the operator was not."""
    rounds: list[Round] | None = None
    """Newest first: the one that runs, up to spec.history that have ended, and older ones that the archive lacks."""
    history: History | None = None
    """With a schedule or a trigger, each round's figures, and the steps and drifts among them."""
    bisect: BisectStatus | None = None
    """What spec.bisect has come to so far."""
    search: SearchStatus | None = None
    """What spec.search has come to so far."""
    comparisons: Annotated[list[Comparison], Field(max_length=MAX_COMPARISONS)] | None = None
    """Those of the last finished round of this spec, worst first, up to 200."""
    comparisons_omitted: int | None = None
    """Comparisons past that limit. They count for the verdict and for failOn."""
    ranking: list[Ranking] | None = None
    """With a matrix, the order of all variants and cells in that round, for each point and metric.

    Each is tested against every other, and all the places together hold at least 95% of the time. It has room for 200
    cells in all.

    Without `builds` and without two variants, cells that tie for first place are built on, up to maxBuilds. To tell
    the lower places apart as well, set `builds`.
    """
    ranking_omitted: int | None = None
    """Rankings past that limit."""
    differences: Annotated[list[Differences], Field(max_length=MAX_DIFFERENCES)] | None = None
    """For up to 30 pairs of sides of those comparisons, what differed between them."""
