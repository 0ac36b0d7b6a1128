"""Whether perf could profile a daemon on this node."""

import subprocess
import tempfile
from pathlib import Path


def perf_lack(event: str) -> str | None:
    """What follows "the node lacks"."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["perf", "record", "-e", event, "--call-graph", "dwarf", "-B", "-N", "--no-bpf-event"]
        try:
            done = subprocess.run(
                [*command, "-o", f"{folder}/data", "true"], capture_output=True, text=True, errors="replace", timeout=60
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"a perf that runs ({error})"
    if done.returncode:
        return f"perf_event_open with {event} (perf says: {' '.join(done.stderr.split())[:200]})"
    try:
        with Path("/proc/kallsyms").open() as symbols:
            # Some processors' first symbols are offsets, which begin at zero.
            shown = any(int(line.split()[0], 16) for line in symbols if " T " in line)
    except OSError:
        shown = False
    return None if shown else "the kernel's symbols (/proc/kallsyms gives no addresses; see kernel.kptr_restrict)"
