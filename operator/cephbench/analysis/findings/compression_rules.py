"""Whether a row of data that Ceph compresses says what compression would do for the user's data."""

from cephbench.analysis.findings.inputs import FindingInputs, Rule
from cephbench.protocol.findings import Finding
from cephbench.workloads.registry import KINDS, has_stored_ratio

# BlueStore rounds each piece that it has compressed up to its allocation unit.
_ROUNDING = 0.1


def _not_stated(trial: FindingInputs) -> str | None:
    key, compresses = trial.point.key, trial.compresses or trial.compresses_wire
    if not (compresses and has_stored_ratio(key)) or trial.point.compressible_percent is not None:
        return None
    return KINDS[key.engine].usual_data


def _poorly_compressed(trial: FindingInputs) -> str | None:
    percent, ratio = trial.point.compressible_percent, trial.stored_ratio
    if not (trial.compresses and percent and ratio) or ratio <= (least := 1 - percent / 100) + _ROUNDING:
        return None
    return f"Data that can shrink to {least:.2f} of its size was stored in {ratio:.2f} of it."


RULES: dict[Finding, Rule] = {
    Finding.COMPRESSIBILITY_NOT_STATED: _not_stated,
    Finding.POORLY_COMPRESSED: _poorly_compressed,
}
