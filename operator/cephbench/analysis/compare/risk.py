"""How wide intervals have to be, so that a whole round or benchmark seldom has a false verdict."""

import math
from dataclasses import dataclass

# The chance that any one interval misses its true ratio if the noise is normal. Measured noise is skewed, and these
# keep it under 5% in benchmarks/verdicts.py. Looks that share their samples need less of that room.
FALSE_ALARMS, _FALSE_ALARMS_WITH_LOOKS = 0.03, 0.04
# Looks share most of their samples, so they count as fewer tests: a power of their number, which grows in the far tail.
_LOOKS_POWER, _LOOKS_POWER_PER_DECADE = 0.72, 0.07
# The chance that one round of a history passes with a loss just above the tolerated one.
_MISSED_LOSSES = 0.05
_POWER = 0.8
MOST_SAMPLES = 1000


def _student(freedom: float, probability: float) -> float:
    # The import is late, since it takes 30 MiB and most runs compare nothing.
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))


def bound_quantile(freedom: float) -> float:
    """Student's t for ruling a loss out, which has one side.

    A gate needs every loss ruled out, so a real one slips through no more often among many than alone, and this risk
    is not shared out.
    """
    return _student(freedom, 1 - _MISSED_LOSSES)


@dataclass(frozen=True)
class Risk:
    """It is shared out among the comparisons (Bonferroni), and evenly among the looks that each may get (Pocock)."""

    comparisons: int
    looks: int = 1

    def quantile(self, freedom: float) -> float:
        """Student's t, two-sided."""
        power = min(_LOOKS_POWER + _LOOKS_POWER_PER_DECADE * math.log10(self.comparisons), 1)
        each = (FALSE_ALARMS if self.looks == 1 else _FALSE_ALARMS_WITH_LOOKS) / self.comparisons / self.looks**power
        return _student(freedom, 1 - each / 2)

    def least_difference(self, deviation: float, samples: int) -> float:
        """The gain that so many samples a side find four times in five."""
        errors = self.quantile(samples - 1) + _student(2 * samples - 2, _POWER)
        return math.expm1(min(errors * deviation * math.sqrt(2 / samples), math.log(1e6)))

    def samples_needed(self, samples: int, reach: float, wanted: float) -> int:
        """The samples a side at which an interval's reach would be as wanted, if their scatter stays as it is."""
        scatter = reach / self.quantile(samples - 1) * math.sqrt(samples)
        enough = (n for n in range(samples + 1, MOST_SAMPLES) if self.quantile(n - 1) * scatter < wanted * math.sqrt(n))
        return next(enough, MOST_SAMPLES)
