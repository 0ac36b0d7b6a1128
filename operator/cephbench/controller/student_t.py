"""Quantiles of Student's t. SciPy computes them in a process of its own, so that the operator never holds it."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence

from cephbench.analysis.contrasts import Contrast, conclude, quantiles_needed
from cephbench.api.verdicts import Comparison

_TIMEOUT_SECONDS = 120
_PROGRAM = """
import json, sys
from scipy.special import stdtrit
json.dump(stdtrit(*json.load(sys.stdin)).tolist(), sys.stdout)
"""
_one_at_a_time = asyncio.Lock()


async def concluded(contrasts: Sequence[Contrast]) -> list[Comparison]:
    freedoms, probability = quantiles_needed(contrasts)
    return conclude(contrasts, await _quantiles(freedoms, probability) if freedoms else [])


async def _quantiles(freedoms: list[float], probability: float) -> list[float]:
    pipe = asyncio.subprocess.PIPE
    # BLAS would start a thread for each of the node's cores.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    async with _one_at_a_time:
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", _PROGRAM, stdin=pipe, stdout=pipe, env=env)
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                output, _ = await process.communicate(json.dumps([freedoms, probability]).encode())
        finally:
            if process.returncode is None:
                process.kill()
    if process.returncode:
        raise ChildProcessError(f"SciPy ended with status {process.returncode}")
    quantiles: list[float] = json.loads(output)
    return quantiles
