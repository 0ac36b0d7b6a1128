"""Runs the system's own tools."""

import os
import subprocess
from collections.abc import Mapping, Sequence

_TIMEOUT_SECONDS = 60


class DeviceError(Exception):
    """Why a device may not, or could not, be used. Reads as the end of a sentence about it."""


def run_tool(
    *command: str,
    stdin: str = "",
    fine: tuple[int, ...] = (0,),
    descriptors: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
    seconds: int = _TIMEOUT_SECONDS,
) -> str:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            pass_fds=descriptors,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise DeviceError(f"{command[0]} did not finish in {seconds} s") from None
    if done.returncode not in fine:
        raise DeviceError(f"{command[0]} failed: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout
