"""How often the history of a campaign raises a false alarm, and how soon it finds a real loss, beside Apache Otava.

Each series gets one figure a night, and the operator's own code judges it every night, without hints of edits.
Otava gets the same figures and the same least change. Only the drops that it reports count, and its threshold is the
strictest at which it has at least as many false ones as we have.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.peers import ask
from benchmarks.simulated.nights import (
    LUCK,
    MARGIN_PERCENT,
    NIGHTS,
    alarms,
    changes,
    drift,
    endings,
    false_alarms,
    figures,
    flat,
    step,
    watched,
)
from benchmarks.targets import Target, conclude
from cephbench.api.status.history import LevelChange

_THRESHOLDS = [1e-3 / 1.1**power for power in range(50)]


def _regression(found: Sequence[LevelChange], first: int, last: int) -> LevelChange | None:
    return next((each for each in found if each.verdict == "Worse" and first <= each.found_in <= last), None)


def _otava(jobs: Sequence[tuple[list[float], range]], thresholds: Sequence[float]) -> list[float | None]:
    asked = {
        "thresholds": thresholds,
        "leastChange": MARGIN_PERCENT / 100,
        "jobs": [{"values": values, "nights": list(nights)} for values, nights in jobs],
    }
    return ask("benchmarks.otava_peer", asked)


def _calibrated(rng: random.Random, count: int) -> float:
    series = [figures(rng, flat) for _ in range(count)]
    ours = sum(bool(_regression(alarms(values), 1, NIGHTS)) for values in series)
    reached = sorted(filter(None, _otava([(values, range(3, NIGHTS + 1)) for values in series], _THRESHOLDS)))
    threshold = reached[max(ours, 1) - 1]
    theirs = sum(each <= threshold for each in reached)
    print(f"False drops in {count} flat series: {ours / count:.2%}; Otava at p = {threshold:.2g}: {theirs / count:.2%}")
    return threshold


def _beside_otava(
    name: str, planted: Sequence[tuple[int, list[float]]], waits: Sequence[int], threshold: float
) -> Iterator[tuple[int, float, float]]:
    """For each wait, the share of the losses that we and Otava have found once so many rounds have had them."""
    found, final = zip(*(watched(values[: first + waits[-1] - 1]) for first, values in planted), strict=True)
    missed, waited = list(planted), 0
    for wait in waits:
        ours = fmean(bool(_regression(own, at, at + wait - 1)) for (at, _), own in zip(planted, found, strict=True))
        reached = _otava([(values, range(at + waited, at + wait)) for at, values in missed], [threshold])
        missed, waited = [each for each, alarm in zip(missed, reached, strict=True) if not alarm], wait
        theirs = 1 - len(missed) / len(planted)
        print(f"{name}, found in {wait} rounds: {ours:.1%}; Otava: {theirs:.1%}")
        yield wait, ours, theirs
    told = [(at, one) for (at, _), own in zip(planted, final, strict=True) if (one := _regression(own, at, NIGHTS * 2))]
    ends = [(at, one.began_between or [one.began_in]) for at, one in told]
    print(
        f"{name}: called a drift in {fmean(one.kind == 'Drift' for _, one in told):.0%}; its first round is named in"
        f" {fmean(one.began_in == at for at, one in told):.0%}, and lies in the range that is given in"
        f" {fmean(own[0] <= at <= own[-1] for at, own in ends):.0%}"
    )


def _losses(rng: random.Random, count: int) -> Iterator[Target]:
    threshold = _calibrated(rng, 2 * count)
    drops = [(at := rng.randint(11, 51), figures(rng, step(at, 0.9))) for _ in range(count)]
    for wait, ours, theirs in _beside_otava("A 10% drop", drops, (3, 4, 10), threshold):
        if wait < 10:
            yield Target(f"10% drops found in {wait} rounds, over Otava's", ours / theirs, at_least=1.001)
    for percent in (0.5, 0.25):
        drifts = [(21, figures(rng, drift(21, percent), nights=80)) for _ in range(count // 8)]
        list(_beside_otava(f"A drift of {percent}% a round", drifts, (20, 40, 60), threshold))


def _recoveries(rng: random.Random, count: int) -> None:
    lasting = [changes(figures(rng, step(21, 0.9))) for _ in range(count)]
    states = [[each.state for each in own if each.state] for own in lasting if _regression(own, 21, NIGHTS)]
    print(f"A 10% drop that lasts 40 rounds is wrongly called gone in {fmean('Gone' in own for own in states):.1%}")
    mended = [changes(figures(rng, lambda night: 0.9 if 21 <= night <= 30 else 1, nights=40)) for _ in range(count)]
    gone = fmean(one.state == "Gone" for own in mended if (one := _regression(own, 21, 30)))
    print(f"One that is mended after 10 rounds is called gone within 10 more in {gone:.1%}")


def _flat(rng: random.Random, count: int) -> Iterator[Target]:
    for luck in LUCK:
        for among, campaigns in ((1, count), (10, count // 4), (100, count // 20)):
            share = false_alarms(rng, campaigns, among, luck)
            yield Target(f"any alarm in {campaigns} flat campaigns of {among} series, {luck}", share, at_most=0.05)
    # The margin hides less of this noise.
    yield Target(
        "the same for 1 series, normal, at 20% noise", false_alarms(rng, count, 1, "normal", 0.2), at_most=0.05
    )
    old = (alarms(figures(rng, flat, nights=5 * NIGHTS)) for _ in range(count // 4))
    late = fmean(any(each.found_in > 4 * NIGHTS for each in own) for own in old)
    yield Target("the same at 5% noise, in rounds 241 to 300", late, at_most=0.05)


def _gates(rng: random.Random, count: int) -> None:
    """Undecided claims no regression, but it fails a round too."""
    for builds, series in ((1, 1), (5, 1), (1, 10), (5, 10)):
        played = [endings(rng, builds, series) for _ in range(count)]
        kind = f"{count} flat campaigns of {series} series with builds: {builds}"
        for reason in ("GateFailed", "Undecided"):
            campaigns, rounds = fmean(reason in own for own in played), fmean(o.count(reason) / NIGHTS for o in played)
            print(f"{reason} in {kind}: {campaigns:.1%}; of rounds: {rounds:.2%}")
    for percent in (20, 25, 30):
        passed = fmean(endings(rng, 1, last=1 - percent / 100)[-1] == "Succeeded" for _ in range(count))
        print(f"A drop of {percent}% passes its first round with builds: 1 in {passed:.1%} of {count} campaigns")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=90217)
    parser.add_argument("--series", type=int, default=2000, help="in each of the main cases")
    arguments = parser.parse_args()
    rngs, count = (random.Random(arguments.seed + part) for part in range(4)), arguments.series
    targets = [*_losses(next(rngs), count), *_flat(next(rngs), count)]
    _recoveries(next(rngs), count // 4)
    _gates(next(rngs), count // 20)
    conclude(targets)


if __name__ == "__main__":
    main()
