"""Whose CPU held a trial back: a client's, which is the benchmark's own limit, or that of a daemon or a host."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from cephbench.analysis.findings.inputs import FindingInputs, Rule
from cephbench.analysis.findings.observations import BOUND_SHARE
from cephbench.analysis.measure.counter_series import cores
from cephbench.protocol.findings import Finding
from cephbench.protocol.usage import ClientUse, HostUse, ProcessUse
from cephbench.workloads.registry import GATEWAY_ROLES

_THROTTLED_SHARE = 0.05
# Threads copy large blocks in the kernel without their lock. With less user time than this, it was mostly free.
_LEAST_LOCKED_USER_CORES = 0.25
# A client that uses this much of a limit, or clients that use this much of a host, have it to themselves.
_OWN_SHARE = 0.7


@dataclass(frozen=True, order=True)
class _Limit:
    share: float
    sentence: str
    # Whether the figure is still the one that was asked for.
    excused: bool = False


def _at_allowance(name: str, use: ProcessUse) -> Iterator[_Limit]:
    if use.allowed_cores and (used := cores(use.readings)) is not None:
        yield _Limit(used / use.allowed_cores, f"{name} used {used:.2f} of its {use.allowed_cores:g} cores")
    yield _Limit(use.throttled_share or 0, f"{name} was nearly always at its CPU limit")


def _at_one_core(name: str, use: ProcessUse) -> Iterator[_Limit]:
    if busiest := use.busiest_thread_cores:
        yield _Limit(busiest, f"a thread of {name} used {busiest:.0%} of a core")
    for locked in use.locked:
        if locked.user_cores >= _LEAST_LOCKED_USER_CORES:
            used = locked.user_cores + locked.system_cores
            yield _Limit(used, f"{locked.program} in {name} used {used:.2f} cores, and its lock lets it use about one")


def _reached(limits: Iterable[_Limit]) -> list[_Limit]:
    return [limit for limit in limits if limit.share > BOUND_SHARE]


def _said(limits: Iterable[_Limit]) -> str | None:
    worst = max(limits, key=lambda limit: (not limit.excused, limit), default=None)
    return f"In the window, {worst.sentence}." if worst else None


def _bound(processes: Mapping[str, ProcessUse]) -> str | None:
    named = processes.items()
    return _said(_reached(each for n, use in named for each in (*_at_allowance(n, use), *_at_one_core(n, use))))


def _has_no_core_to_spare(host: HostUse) -> bool:
    busy = host.busy_share or 0
    return busy > BOUND_SHARE or (host.cpus is not None and (1 - busy) * host.cpus < 1)


def _limits_of_client(trial: FindingInputs, name: str, use: ClientUse) -> Iterator[_Limit]:
    process, host, observed = use.process, use.host, trial.observed
    ceph_hosts = (*observed.hosts.values(), *(server.host for server in observed.servers))
    daemons = {each.boot_id for each in ceph_hosts} - {None}
    beside_ceph = host.boot_id in daemons
    # A further client would find no CPU either, so the limit is the machine's, and HostCpuBound's to tell.
    crowded = beside_ceph and _has_no_core_to_spare(host)

    allowed, used = process.allowed_cores or 0, cores(process.readings)
    capped = _reached(_at_allowance(name, process))
    asked = observed.client_cpu_limit is not None and abs(allowed - observed.client_cpu_limit) <= 0.01 * allowed
    # This happens with `run --local` in a container, whose limit holds for Ceph too.
    shares_limit = used is not None and used < _OWN_SHARE * allowed and beside_ceph
    cap_expected = bool(capped) and (asked or shares_limit or (crowded and allowed == host.cpus))
    yield from (_Limit(limit.share, limit.sentence, cap_expected) for limit in capped)
    yield from (_Limit(x.share, x.sentence, crowded or cap_expected) for x in _reached(_at_one_core(name, process)))

    if (busy := host.busy_share or 0) > BOUND_SHARE and not beside_ceph:
        here = (each.process for each in trial.clients.values() if each.host.boot_id == host.boot_id)
        # Without meters it is not known where Ceph runs.
        if daemons or (host.cpus and sum(cores(each.readings) or 0 for each in here) > _OWN_SHARE * host.cpus):
            yield _Limit(busy, f"the CPUs of the host of {name} were {busy:.0%} busy")


def _client_limits(trial: FindingInputs) -> list[_Limit]:
    return [limit for name, use in trial.clients.items() for limit in _limits_of_client(trial, name, use)]


def limited_by_client(trial: FindingInputs) -> bool:
    """Whether the figures are those of a client, though the spec did not ask for that."""
    return not all(limit.excused for limit in _client_limits(trial))


def _osds(trial: FindingInputs) -> dict[str, ProcessUse]:
    return {f"osd.{number}": osd.process for number, osd in trial.observed.osds.items() if osd.process}


def _server_bound(trial: FindingInputs, *kinds: str) -> str | None:
    return _bound({server.name: server.process for server in trial.servers if server.kind in kinds})


def _throttled(trial: FindingInputs) -> str | None:
    processes = {name: use.process for name, use in trial.clients.items()} | _osds(trial)
    processes |= {server.name: server.process for server in trial.servers}
    share, name = max(((use.throttled_share or 0, name) for name, use in processes.items()), default=(0, ""))
    return f"Its limit stopped {name} in {share:.0%} of the periods." if share > _THROTTLED_SHARE else None


def _host_bound(trial: FindingInputs) -> str | None:
    share, name = max(((use.busy_share or 0, name) for name, use in trial.hosts.items()), default=(0, ""))
    return f"The CPUs of {name} were {share:.0%} busy." if share > BOUND_SHARE else None


RULES: dict[Finding, Rule] = {
    Finding.CLIENT_BOUND: lambda trial: _said(_client_limits(trial)),
    Finding.GATEWAY_BOUND: lambda trial: _server_bound(trial, *GATEWAY_ROLES),
    Finding.MDS_BOUND: lambda trial: _server_bound(trial, "mds"),
    Finding.OSD_CPU_BOUND: lambda trial: _bound(_osds(trial)),
    Finding.HOST_CPU_BOUND: _host_bound,
    Finding.CPU_THROTTLED: _throttled,
}
