"""How a command ends, and what it says when it cannot go on."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    RUN_FAILED = 1
    # The argument parser uses the same number.
    BAD_INPUT = 2
    EXPECTATION_MISSED = 3
    UNAVAILABLE = 4


class Problem(Exception):
    """An error that is shown as one message, with no traceback."""

    code = ExitCode.RUN_FAILED


class BadInput(Problem):
    code = ExitCode.BAD_INPUT


class Unavailable(Problem):
    """The cluster, a right or a program is missing, or the machine has no room."""

    code = ExitCode.UNAVAILABLE
