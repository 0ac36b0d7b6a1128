"""The two ways in which things go wrong."""

from cephbench.api.spec.conditions import Fault
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import FailureReason


class RunFailed(Exception):
    def __init__(self, reason: FailureReason, message: str, finding: Finding | None = None) -> None:
        super().__init__(message)
        self.reason: FailureReason = reason
        self.finding = finding


class AttemptVoid(RunFailed):
    """Spoils one attempt. It ends the run only once there have been too many."""


def fault_refused(fault: Fault, problem: object) -> RunFailed:
    return RunFailed("FaultRefused", f"fault {fault.name}: {problem}")
