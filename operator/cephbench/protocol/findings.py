"""What can make a figure doubtful. docs/method.md explains each code."""

from enum import StrEnum


class Finding(StrEnum):
    IO_ERRORS = "IoErrors"
    VERIFY_MISMATCH = "VerifyMismatch"
    COUNTER_MISMATCH = "CounterMismatch"
    NO_OPERATIONS = "NoOperations"
    NO_SHARED_WINDOW = "NoSharedWindow"
    SIZE_ROUNDED = "SizeRounded"
    OTHER_TRAFFIC = "OtherTraffic"
    LATE_START = "LateStart"
    SHORT_WINDOW = "ShortWindow"
    DEPTH_NOT_REACHED = "DepthNotReached"
    STALLED = "Stalled"
    CACHE_NOT_DROPPED = "CacheNotDropped"
    SERVED_FROM_CACHE = "ServedFromCache"

    @property
    def voids_row(self) -> bool:
        return self in _VOIDING


_VOIDING = frozenset(
    {
        Finding.IO_ERRORS,
        Finding.VERIFY_MISMATCH,
        Finding.COUNTER_MISMATCH,
        Finding.NO_OPERATIONS,
        Finding.NO_SHARED_WINDOW,
        Finding.SIZE_ROUNDED,
    }
)
