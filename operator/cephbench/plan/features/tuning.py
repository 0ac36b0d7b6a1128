"""Holds spec.cluster.tuning against the policy, and says what each node and pod is to set."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import get_args

from cephbench.api.refusal import Refusal, listing
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.status.benchmark import Role
from cephbench.api.tuning import CPU_LATENCY, READ_AHEAD, Tuning
from cephbench.api.units import KIB
from cephbench.plan.checks.permissions import require
from cephbench.plan.settings import Policy
from cephbench.protocol.node.media import Medium
from cephbench.protocol.node.needs import Need
from cephbench.protocol.node.tuning import Setting, sysctl_path

FIELD = "spec.cluster.tuning"
_NAME = re.compile(r"[a-z][a-z0-9_]{0,20}(\.[A-Za-z0-9_-]{1,60}){1,5}")
_VALUE = re.compile(r"[A-Za-z0-9_,-][A-Za-z0-9_, -]{0,99}")
# Why a sysctl is refused whatever the policy lists → its patterns.
_NEVER = {
    "it names a program for the kernel to run": (
        "kernel.core_pattern kernel.hotplug kernel.modprobe kernel.poweroff_cmd kernel.usermodehelper.*"
    ),
    "it cannot be set back": (
        "kernel.*_disabled kernel.kexec_load_limit_* kernel.yama.* kernel.tainted vm.drop_caches vm.compact_memory"
    ),
    "each pod has its own, and Ceph does not use it": (
        "kernel.shm* kernel.msg* kernel.sem* kernel.hostname kernel.domainname kernel.pid_max kernel.ns_last_pid"
        " fs.mqueue.* user.* vm.memfd_noexec"
    ),
}


def _asked(spec: BenchmarkSpec) -> Tuning:
    return spec.cluster.tuning or Tuning()


def check_tuning(spec: BenchmarkSpec, policy: Policy) -> None:
    tuning = _asked(spec)
    if is_tuned(spec) and not spec.builds_cluster:
        problem = "an existing cluster is measured as it is: remove it, or let the benchmark build a cluster"
        raise Refusal("InvalidSpec", FIELD, problem)
    if tuning.cpu_latency is not None:
        require(policy.cpu_latency, f"{FIELD}.cpuLatency", "keeping CPUs awake", "cpuLatency")
    if tuning.read_ahead is not None:
        require(policy.read_ahead, f"{FIELD}.readAhead", "changing a device's read-ahead", "readAhead")
    if (tuning.read_ahead or 0) % (4 * KIB):
        raise Refusal("InvalidSpec", f"{FIELD}.readAhead", "the kernel counts whole pages: use a multiple of 4Ki")
    for name, value in (tuning.sysctls or {}).items():
        _check_sysctl(name, value, policy)


def _check_sysctl(name: str, value: str, policy: Policy) -> None:
    if not _NAME.fullmatch(name):
        problem = f"{name[:80]!r} is not a sysctl: write its name with dots, as in net.ipv4.tcp_moderate_rcvbuf"
        raise Refusal("InvalidSpec", f"{FIELD}.sysctls", problem)
    field = f"{FIELD}.sysctls.{name}"
    for why, patterns in _NEVER.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            raise Refusal("NotAllowed", field, f"no policy allows this one, since {why}: remove it")
    require(name in policy.sysctls, field, f"this sysctl (it lists {listing(policy.sysctls)})", "sysctls")
    if not _VALUE.fullmatch(value):
        raise Refusal("InvalidSpec", field, "write up to 100 letters, digits, spaces, commas, dashes and underscores")


def _sysctls(spec: BenchmarkSpec) -> list[Setting]:
    own_networks = not spec.cluster.network.host_network
    sysctls = sorted((_asked(spec).sysctls or {}).items())
    return [Setting(name=name, value=value, in_pod=own_networks and name.startswith("net.")) for name, value in sysctls]


def is_tuned(spec: BenchmarkSpec) -> bool:
    tuning = _asked(spec)
    return bool(tuning.sysctls) or tuning.cpu_latency is not None or tuning.read_ahead is not None


def pod_settings(spec: BenchmarkSpec) -> list[Setting]:
    return [setting for setting in _sysctls(spec) if setting.in_pod]


def settings_on(spec: BenchmarkSpec, media: list[Medium]) -> list[Setting]:
    """All that is set on a node with these media, and in its pods."""
    tuning, settings = _asked(spec), _sysctls(spec)
    if tuning.cpu_latency is not None:
        settings.append(Setting(name=CPU_LATENCY, value=str(round(tuning.cpu_latency * 1e6))))
    if tuning.read_ahead is not None:
        value = str(tuning.read_ahead // KIB)
        settings += [Setting(name=READ_AHEAD, value=value, medium=medium.replace(partitions=[])) for medium in media]
    return settings


def tuning_needs(spec: BenchmarkSpec) -> Iterator[Need]:
    def writable(field: str, path: str, remedy: str) -> Need:
        return Need(field=f"{FIELD}.{field}", roles=list(get_args(Role)), kind="writable", name=path, remedy=remedy)

    if _asked(spec).cpu_latency is not None:
        remedy = "select nodes whose kernel has CONFIG_CPU_IDLE, or remove cpuLatency"
        yield writable("cpuLatency", "/dev/cpu_dma_latency", remedy)
    for setting in _sysctls(spec):
        otherwise = "set network.hostNetwork if pods have none of their own" if setting.in_pod else "remove it"
        remedy = f"check its name against that kernel, or {otherwise}"
        yield writable(f"sysctls.{setting.name}", sysctl_path(setting.name), remedy)
