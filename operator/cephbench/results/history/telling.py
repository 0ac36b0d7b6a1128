"""A history in words, alike for conditions, Events, the command line and the report."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cephbench.api.refusal import listing
from cephbench.api.status.history import FigureSeries, History, HistoryRound, LevelChange
from cephbench.api.status.results import describe
from cephbench.api.words.figures import METRIC_NAMES, change, counted, listed, measure

_MOST_OF_OTHERS = 12


@dataclass(frozen=True)
class ToldChange:
    series: FigureSeries
    change: LevelChange
    rounds: Mapping[int, HistoryRound]

    @property
    def began(self) -> HistoryRound | None:
        return self.rounds.get(self.change.began_in)

    @property
    def subject(self) -> str:
        side = f"{self.series.configuration}, " if self.series.variant or self.series.cell else ""
        return f"{side}{describe(self.series.point)}"

    @property
    def size(self) -> str:
        return change(self.series.metric, self.change.after / self.change.before)

    @property
    def when(self) -> str:
        own = self.change
        day = f" ({self.began.started_at:%F})" if self.began else ""
        doubt = f", or between {own.began_between[0]} and {own.began_between[-1]}" if own.began_between else ""
        return f"round {own.began_in}{day}{doubt}"

    @property
    def state(self) -> str:
        own = self.change
        gone = f"gone since round {own.ended_in}"
        return {"Open": "open", "Gone": gone, "Accepted": "accepted", None: "a gain"}[own.state]

    @property
    def sentence(self) -> str:
        metric, own = self.series.metric, self.change
        how = "by a step in" if own.kind == "Step" else "by a drift that began in"
        return (
            f"{METRIC_NAMES[metric]} at {self.subject} went from {measure(metric, own.before)} to"
            f" {measure(metric, own.after)} ({self.size}) {how} {self.when}"
        )

    @property
    def differed(self) -> list[str]:
        """What was new in the round where it began. If nothing was, what was in the others where it may have."""
        if self.began and (lines := self._new_in(self.began)):
            return lines
        first, *_, last = self.change.began_between or [0, 0]
        others = (each for number, each in self.rounds.items() if first <= number <= last)
        return [f"in round {each.number}, {line}" for each in others for line in self._new_in(each)][:_MOST_OF_OTHERS]

    def _new_in(self, own: HistoryRound) -> list[str]:
        label = self.series.configuration
        lines = [each.what for each in own.differed or () if label in (each.only_in or [label])]
        return [*lines, f"{counted(own.omitted, 'more difference')} without room in status"] if own.omitted else lines

    @property
    def cause(self) -> str:
        return f"What differed then: {'; '.join(self.differed)}" if self.differed else "Nothing recorded differed then"


def changes_told(history: History | None) -> list[ToldChange]:
    """Open regressions come first, the largest ahead, and then the other changes, the newest ahead."""
    if not history:
        return []
    rounds = {each.number: each for each in history.rounds}

    def order(told: ToldChange) -> tuple[bool, int, float]:
        is_over = told.state != "open"
        return is_over, -told.change.began_in * is_over, -abs(math.log(told.change.after / told.change.before))

    every = (ToldChange(own, each, rounds) for own in history.series for each in own.changes or ())
    return sorted(every, key=order)


def open_regressions(history: History | None) -> list[ToldChange]:
    return [told for told in changes_told(history) if told.state == "open"]


def to_accept(regressions: Collection[ToldChange]) -> list[str]:
    return sorted({told.change.group for told in regressions})


def regressions_told(history: History | None, accepted: Collection[str]) -> str | None:
    """What differed comes last, since a message may be cut."""
    if not (history and (regressions := open_regressions(history))):
        return None
    worst, several = regressions[0], len(regressions) > 1
    known = {name for told in changes_told(history) for name in (told.change.name, told.change.group)}
    unknown = f", where {listing(names, 2)} names none" if (names := sorted(set(accepted) - known)) else ""
    opening = f"{len(regressions)} regressions are open. The largest" if several else "a regression is open"
    unseen = ", and is no longer measured" if worst.series.retired else ""
    return (
        f"{opening}: {worst.sentence}{unseen}. To accept {'them' if several else 'it'}, add"
        f" {listing(to_accept(regressions), 3)} to spec.acceptRegressions{unknown}. {worst.cause}"
    )


def drops_told(history: History | None) -> str | None:
    if not history:
        return None
    parts = [
        history.dropped_through and f"the figures up to round {history.dropped_through}",
        history.dropped_series and f"{history.dropped_series} series that are no longer measured",
        history.omitted_series and f"{history.omitted_series} series that are judged from the last ten rounds alone",
    ]
    said = [part for part in parts if isinstance(part, str)]
    return f"status has no room for {listed(said)}" if said else None
