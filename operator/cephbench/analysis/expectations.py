"""Holds rows to the rules of spec.expect."""

import math
from collections.abc import Sequence

from cephbench.analysis.figures import applies, figure
from cephbench.api.results import Result, describe
from cephbench.api.rules import Expect, Where, limit_value
from cephbench.api.verdicts import Expectation


def unmet(name: str, why: str, matched: int = 0) -> Expectation:
    return Expectation(name=name, met=False, matched=matched, failed=0, message=why)


def _chosen(where: Where, row: Result) -> bool:
    wanted = {"object_size_bytes" if name == "object_size" else name: value for name, value in where}
    return all(value is None or getattr(row, name) == value for name, value in wanted.items())


def _room(rule: Expect, value: float | None) -> float:
    """How far inside its limits a figure is. Negative if it is outside them, or absent."""
    if value is None:
        return -math.inf
    above = math.inf if rule.at_least is None else value - limit_value(rule.at_least)
    below = math.inf if rule.at_most is None else limit_value(rule.at_most) - value
    return min(above, below)


def judge(rule: Expect, rows: Sequence[Result]) -> Expectation:
    matched = [row for row in rows if _chosen(rule.where or Where(), row) and applies(rule.metric, row)]
    valid = [row for row in matched if row.valid]
    if not valid:
        why = "every row that it matches is void" if matched else f"no row with {rule.metric} matches: check its where"
        return unmet(rule.name, why, len(matched))

    failed = sum(_room(rule, figure(row, rule.metric)) < 0 for row in valid)
    worst_row = min(valid, key=lambda row: _room(rule, figure(row, rule.metric)))
    worst = figure(worst_row, rule.metric)
    bounds = {"at least": rule.at_least, "at most": rule.at_most}
    limits = " and ".join(f"{side} {limit}" for side, limit in bounds.items() if limit is not None)
    message = (
        f"{rule.metric} is {limits} in {len(valid) - failed} of {len(valid)} rows;"
        f" at {describe(worst_row)} it {'was not measured' if worst is None else f'is {worst}'}"
    )
    if void := len(matched) - len(valid):
        message += f"; {void} void rows were left out"
    return Expectation(
        name=rule.name, met=not failed, matched=len(matched), failed=failed, worst=worst, message=message
    )
