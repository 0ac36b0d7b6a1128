"""Counts the operations that failed."""

import os


class ErrorCounts:
    def __init__(self) -> None:
        self.failed = 0
        self.mismatches = 0
        self.first: str | None = None

    def fail(self, action: str, result: int) -> bool:
        return self.failed_with(f"{action}: {os.strerror(-result)}")

    def failed_with(self, problem: str) -> bool:
        self.failed += 1
        self.first = self.first or problem[:500]
        return False

    def mismatch(self, problem: str) -> bool:
        self.mismatches += 1
        self.first = self.first or problem
        return False
