"""Made-up nightly figures with a known change, and the operator's own judgement of them."""

import math
import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from statistics import fmean, stdev

from benchmarks.verdicts import recorded
from cephbench.analysis.compare.across_builds import Build, RoundFigure
from cephbench.analysis.history.series import Look, advanced
from cephbench.api.status.campaign import Round
from cephbench.api.status.history import FigureSeries, History, LevelChange
from cephbench.api.status.results import PointKey, Result
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.results.history.remembering import Past
from cephbench.results.judge_round import assess, judged

NIGHTS, NOISE, MARGIN_PERCENT = 60, 0.05, 5
_POINT = PointKey(workload="w", pool="p", operation="write", engine="native", object_size_bytes=4096, clients=1)
_NOW = datetime(2026, 1, 1, tzinfo=UTC)
_EMPTY = FigureSeries(configuration="the template", point=_POINT, metric="bytesPerSecond")
_RECORDED = [each / stdev(own) for own in recorded().values() for each in own]

# Each draws a night's luck, with a deviation of about 1. The long tails are on the slow side.
Luck = Callable[[random.Random], float]
LUCK: dict[str, Luck] = {
    "normal": lambda rng: rng.gauss(0, 1),
    "gamma (skewness 1)": lambda rng: 2 - rng.gammavariate(4, 0.5),
    "exponential (skewness 2)": lambda rng: 1 - rng.expovariate(1),
    "recorded": lambda rng: rng.choice(_RECORDED) + rng.gauss(0, 1 / 3),
}


def figures(
    rng: random.Random, level: Callable[[int], float], luck: str = "normal", noise: float = NOISE, nights: int = NIGHTS
) -> list[float]:
    return [1e8 * level(night) * math.exp(noise * LUCK[luck](rng)) for night in range(1, nights + 1)]


def flat(_: int) -> float:
    return 1


def step(first: int, share: float) -> Callable[[int], float]:
    return lambda night: share if night >= first else 1


def drift(first: int, percent: float) -> Callable[[int], float]:
    return lambda night: (1 - percent / 100) ** max(night - first + 1, 0)


def watched(values: Sequence[float], among: int = 1) -> tuple[list[LevelChange], list[LevelChange]]:
    """Each change as it was on the night that it was announced, and the changes as they stand at the end."""
    series, announced = _EMPTY, []
    for number, value in enumerate(values, 1):
        series = advanced(series, RoundFigure(value, 1), Look(number, "round", MARGIN_PERCENT, among))
        if series.changes and series.changes[-1].found_in == number:
            announced.append(series.changes[-1])
    return announced, series.changes or []


def alarms(values: Sequence[float], among: int = 1) -> list[LevelChange]:
    return watched(values, among)[0]


def changes(values: Sequence[float]) -> list[LevelChange]:
    return watched(values)[1]


def false_alarms(rng: random.Random, campaigns: int, among: int, luck: str, noise: float = NOISE) -> float:
    """The share of flat campaigns in which any series has any change, for the better too."""
    return fmean(any(alarms(figures(rng, flat, luck, noise), among) for _ in range(among)) for _ in range(campaigns))


def endings(rng: random.Random, builds: int, series: int = 1, last: float = 1) -> list[str]:
    """How each round of a flat campaign with a gate ends, if each of its builds has the noise.

    In the last round, the first series has the share `last` of its usual level.
    """
    template = {"spec": {"workloads": [{"name": "w", "rados": {}}]}}
    plan = plan_campaign({"template": template, "schedule": "@daily", "builds": builds, "failOn": ["Worse"]}, _NOW)
    row, history, reasons = Result(**dict(_POINT), trials=1, errors=0, valid=True), History(), []
    for number in range(1, NIGHTS + 1):
        shares = [last if number == NIGHTS else 1, *[1] * (series - 1)]
        made = []
        for _ in range(builds):
            rates = (share * rate for share, rate in zip(shares, figures(rng, flat, nights=series), strict=True))
            rows = [row.replace(clients=n, bytes_per_second=round(rate)) for n, rate in enumerate(rates, 1)]
            made.append(Build("", rows={each.key: each for each in rows}, configuration=0))
        round_ = Round(number=number, trigger="Schedule", recipe="", seed=1, builds=builds, started_at=_NOW)
        found = assess(plan, round_, made, Past(history))
        history = found.history
        reasons.append(judged(round_, plan, found, _NOW).reason)
    return reasons
