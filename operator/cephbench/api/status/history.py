"""What a repeated campaign remembers of its rounds, and the changes that it has found in them."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from cephbench.api.base import Model
from cephbench.api.status.results import PointKey, ReferredPoint
from cephbench.api.status.verdicts import Metric

# The label of a variant and cell, the point, its load's settings, and the metric.
SeriesKey = tuple[str, PointKey, str | None, Metric]
_Figure = Annotated[float, Field(ge=1e-12)]


class LevelChange(Model):
    """A lasting change in a figure. Its kind, start and size are estimated again for ten rounds after it is found."""

    name: str
    """What spec.acceptRegressions takes. Without its last part, it names all that were found in the same round."""
    kind: Literal["Step", "Drift"]
    """Whether it came at once, or grew from round to round."""
    verdict: Literal["Worse", "Better"]
    """A change for the worse is a regression."""
    state: Literal["Open", "Gone", "Accepted"] | None = None
    """What has become of a regression. An open one makes its comparison against History Worse."""
    began_in: int
    """The round in which it most likely began. That round's entry in history.rounds says what differed."""
    began_between: list[int] | None = None
    """The first and the last round in which it may have begun, if that is in doubt."""
    found_in: int
    """The round that proved it, or that last proved it to have grown. It then gets a new name."""
    ended_in: int | None = None
    """The first round in which the figure was back, or the newest round when the regression was accepted."""
    before: _Figure
    """The geometric mean of the rounds before it, in the metric's unit."""
    after: _Figure
    """The level after a step, or the level that a drift had reached."""
    rounds_before: int
    """The rounds that before is the mean of."""
    noise_percent: float
    """The standard deviation between rounds, apart from the change."""

    @property
    def group(self) -> str:
        return self.name.rpartition("-")[0]


class FigureSeries(Model):
    """One metric at one point of one variant and cell, round by round."""

    configuration: str
    """The variant and cell, as in the annotation cephbench.io/build-of."""
    variant: str | None = None
    """The variant alone."""
    point: ReferredPoint
    """What was measured."""
    load: str | None = None
    """The workload's settings, other than its axes and lengths, that are not the default. Other ones start another
    series."""
    metric: Metric
    """The figure that it follows."""
    retired: bool | None = None
    """True if the spec no longer asks for this figure. Its regressions stay open until they are accepted."""
    rounds: list[int] = []
    """The rounds that gave the figure, oldest first."""
    values: list[_Figure] = []
    """For each of them, the geometric mean of its builds' figures."""
    builds: list[int] = []
    """For each of them, the number of those builds."""
    overwritten_percent: list[int] | None = None
    """For each of them, the share of the writes that replaced data. Absent while it has always been 0."""
    changes: list[LevelChange] | None = None
    """Oldest first."""

    @property
    def key(self) -> SeriesKey:
        return self.configuration, self.point, self.load, self.metric

    @property
    def cell(self) -> str | None:
        rest = self.configuration.removeprefix(self.variant or "").removeprefix(", ")
        return rest if "=" in rest else None

    @property
    def regressions(self) -> list[LevelChange]:
        """Those that close the gate, oldest first."""
        return [change for change in self.changes or () if change.state == "Open"]


class RoundDifference(Model):
    """Something that a round had unlike the one before it."""

    what: str
    """The new value comes first."""
    only_in: list[str] | None = None
    """The variants and cells that it applies to, if it names neither all nor a number of them."""


class HistoryRound(Model):
    """A round that was neither stopped nor superseded."""

    number: int
    """As in status.rounds."""
    started_at: AwareDatetime
    """When it began."""
    differed: list[RoundDifference] | None = None
    """Up to 12 differences from the round before: fields of the spec, versions, images, nodes, devices and options."""
    omitted: int | None = None
    """Differences past that limit."""


class History(Model):
    """The figures of a campaign with a schedule or a trigger. They outlast spec.history and edits of the spec."""

    rounds: list[HistoryRound] = []
    """Oldest first."""
    series: list[FigureSeries] = []
    """Those with an open regression come first."""
    read_through: dict[str, int] = {}
    """For each metric, the newest round whose figures have been entered. They are never entered again."""
    dropped_through: int | None = None
    """The newest round whose figures were dropped to keep the status small. Earlier exports still hold them."""
    dropped_series: int | None = None
    """Series that were dropped with their figures, for the same reason."""
    omitted_series: int | None = None
    """Series of the last round for which there is no room. They are judged from the last ten rounds whose benchmarks
    remain, and take the place of others if they have a regression."""

    @property
    def last_round(self) -> int:
        return self.rounds[-1].number if self.rounds else 0
