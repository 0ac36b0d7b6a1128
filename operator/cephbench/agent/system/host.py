"""What a node says of itself, and how busy its CPUs and links are."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from cephbench import __version__
from cephbench.api.status.provenance import Host
from cephbench.protocol.steps import Describe, Description
from cephbench.protocol.usage import HostUse

_CPUS, _LINKS = Path("/sys/devices/system/cpu"), Path("/sys/class/net")
# Ceph's libraries have the version of its tools.
_TOOLS = {"ceph": "rados", "fio": "fio"}
_LONGEST_TEXT = 300


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def describe(step: Describe) -> Description:
    model = re.search(r"^model name\s*: (.+)", _text(Path("/proc/cpuinfo")), re.MULTILINE)
    governors = {_text(path) for path in _CPUS.glob("cpu[0-9]*/cpufreq/scaling_governor")}
    states = {path.name: _text(path) for path in sorted(_CPUS.glob("vulnerabilities/*"))}
    mitigated = ", ".join(name for name, state in states.items() if "Mitigation" in state)
    facts = {
        "kernel": os.uname().release,
        "cpu": f"{model[1] if model else os.uname().machine}, {os.cpu_count()} threads",
        "governor": ", ".join(sorted(governors - {""})),
        "mitigations": mitigated or ("none" if states else ""),
    }
    host = Host.model_validate({name: text[:_LONGEST_TEXT] for name, text in facts.items() if text})
    return Description(host=host, tools=_versions() if step.tools else {})


def _versions() -> dict[str, str]:
    versions = {"cephbench": __version__}
    for name, program in _TOOLS.items():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=10, check=True)
            if version := re.search(r"\d+\.\d+\S{0,100}", said.stdout):
                versions[name] = version[0]
    return versions


def _cpu_ticks() -> tuple[int, int]:
    """All ticks, and the idle ones."""
    ticks = [int(word) for word in _text(Path("/proc/stat")).split(maxsplit=9)[1:9]]
    return sum(ticks), sum(ticks[3:5])


def _link_seconds() -> dict[tuple[str, str], float]:
    """For each physical link and direction, the time that its bytes take at its speed. A veth makes its speed up."""
    seconds = {}
    for link in (device.parent for device in _LINKS.glob("*/device")):
        with contextlib.suppress(ValueError):
            if (megabits := int(_text(link / "speed"))) > 0:
                for way in ("rx", "tx"):
                    name = f"{link.name} ({megabits} Mbit/s)"
                    seconds[name, way] = int(_text(link / f"statistics/{way}_bytes")) * 8 / (megabits * 1e6)
    return seconds


class HostWatch:
    """How busy the node is from the opening of a window."""

    def __init__(self) -> None:
        self._ticks, self._links, self._began = _cpu_ticks(), _link_seconds(), time.monotonic()

    def finish(self) -> HostUse:
        total, idle = (after - before for before, after in zip(self._ticks, _cpu_ticks(), strict=True))
        links, seconds = _link_seconds(), time.monotonic() - self._began
        loads = [(max(links[key] - self._links[key], 0) / seconds, key[0]) for key in links.keys() & self._links.keys()]
        share, link = max(loads, default=(None, None))
        return HostUse(
            boot_id=_text(Path("/proc/sys/kernel/random/boot_id")) or None,
            busy_share=max(1 - idle / total, 0) if total > 0 else None,
            cpus=os.cpu_count(),
            link=link,
            link_share=share,
        )
