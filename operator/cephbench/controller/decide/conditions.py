"""Conditions by the rules of kstatus: Ready is always there, and Reconciling and Stalled only while true."""

from cephbench.api.status import BenchmarkStatus, Condition, Phase
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.decide.state import Outcome

_MAX_MESSAGE = 4000
_Facts = dict[str, tuple[bool, str, str]]


def at_work(seen: Snapshot, status: BenchmarkStatus, phase: Phase, message: str, valid: _Facts) -> BenchmarkStatus:
    facts: _Facts = {"Ready": (False, phase, message), "Finished": (False, phase, "the run has not ended")}
    if phase != "Suspended":
        facts["Reconciling"] = (True, phase, message)
    return _stamped(seen, status.but(phase=phase), facts | valid)


def finished(seen: Snapshot, status: BenchmarkStatus, outcome: Outcome, valid: _Facts) -> BenchmarkStatus:
    why = (outcome.reason, outcome.message)
    facts: _Facts = {"Ready": (outcome.succeeded, *why), "Finished": (True, *why)}
    if not outcome.succeeded:
        facts["Stalled"] = (True, *why)
    return _stamped(seen, status.but(phase="Succeeded" if outcome.succeeded else "Failed"), facts | valid)


def validity(rows: int, void: int) -> _Facts:
    if not rows:
        return {}
    if void:
        return {"Valid": (False, "VoidResults", f"{void} of {rows} rows carry a finding that voids them")}
    return {"Valid": (True, "NoVoidResults", "no row carries a finding that voids it")}


def validity_so_far(status: BenchmarkStatus) -> _Facts:
    valid = status.condition("Valid")
    return {"Valid": (valid.status == "True", valid.reason, valid.message)} if valid else {}


def restamped(seen: Snapshot) -> BenchmarkStatus:
    """The same verdict for a new generation, or kstatus would hide it."""
    facts = {c.type: (c.status == "True", c.reason, c.message) for c in seen.status.conditions or ()}
    return _stamped(seen, seen.status, facts)


def _stamped(seen: Snapshot, status: BenchmarkStatus, facts: _Facts) -> BenchmarkStatus:
    generation = seen.benchmark["metadata"]["generation"] if seen.benchmark else -1
    conditions = []
    for kind, (holds, reason, message) in facts.items():
        before = seen.status.condition(kind)
        unchanged = before is not None and seen.status.holds(kind) == holds
        conditions.append(
            Condition(
                type=kind,
                status="True" if holds else "False",
                reason=reason,
                message=message[:_MAX_MESSAGE],
                last_transition_time=before.last_transition_time
                if before and unchanged
                else seen.now.replace(microsecond=0),
                observed_generation=generation,
            )
        )
    return status.but(observed_generation=generation, conditions=conditions)
