"""Counts the operations that failed."""


class ErrorCounts:
    def __init__(self) -> None:
        self.failed = 0
        self.mismatches = 0
        self.first: str | None = None

    def failed_with(self, problem: str) -> bool:
        self.failed += 1
        self.first = self.first or problem[:500]
        return False

    def mismatch(self, problem: str) -> bool:
        self.mismatches += 1
        self.first = self.first or problem
        return False
