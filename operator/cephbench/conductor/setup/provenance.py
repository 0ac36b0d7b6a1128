"""What it takes to repeat a run: versions, options and hosts. A part that cannot be read is left out."""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterable

from cephbench.api.base import Json
from cephbench.api.status.provenance import Host, Provenance
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.osds import Osd
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.setup import verify_messenger
from cephbench.conductor.setup.verify_options import canonical
from cephbench.librados.binding import RadosError
from cephbench.protocol import steps
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import ReadyRecord

_ANSWER_SECONDS = 10
_MOST_ASKED, _MOST_OPTIONS, _MOST_HOSTS, _LONGEST_TEXT = 64, 200, 200, 300
# Secrets, and what says only where or as whom a daemon runs.
_LEFT_OUT = re.compile(
    r"(^|_)(key|keyring|keyfile|secret|password|token|addrs?|addrv|network|host|uuid|fsid|dir|path|url|uri)(_|$)"
    r"|^(crush_location|daemonize|no_config_file|set(user|group).*|mon_initial_members|mds_join_fs|rgw_frontends)$"
)


def nodes_by_crush_name(measurement: Measurement) -> dict[str | None, str]:
    return {host.crush_name: host.node for host in (measurement.cluster.hosts if measurement.cluster else ())}


def device_names(osd: Osd) -> str | None:
    names = osd.metadata.get("devices") or osd.metadata.get("bluestore_bdev_path")
    return names[-100:] if names else None


async def describe(prepared: PreparedCluster, agent_pool: AgentPool, measurement: Measurement) -> ReadyRecord:
    one_a_node = {agent.partition("/")[0]: agent for agent in reversed([*measurement.agents, *measurement.meters])}
    orders = {agent: steps.Describe(tools=agent in measurement.agents[:1]) for agent in one_a_node.values()}
    said = await agent_pool.request_best_effort(orders, steps.Description, time.monotonic() + _ANSWER_SECONDS)
    hosts = {node: said[agent].host for node, agent in one_a_node.items() if agent in said}
    nodes, by_node = nodes_by_crush_name(measurement), dict[str, list[Osd]]()
    for osd in prepared.osds.values():
        by_node.setdefault(nodes.get(osd.host, osd.host or "unknown"), []).append(osd)
    for node, osds in by_node.items():
        told = Host(kernel=_cut(osds[0].metadata.get("kernel_version")), cpu=_cut(osds[0].metadata.get("cpu")))
        hosts[node] = hosts.get(node, told).replace(devices=_devices(osds))
    tools = {name: version for description in said.values() for name, version in description.tools.items()}
    provenance = Provenance(tools=tools, options=await _options(prepared, measurement))
    ready = (await prepared.describe()).replace(provenance=provenance, hosts=dict(sorted(hosts.items())[:_MOST_HOSTS]))
    carrier, scope = await verify_messenger.observe(
        prepared, measurement.cluster.rdma_scope if measurement.cluster else None
    )
    ready = ready.replace(messenger=carrier, rdma_scope=scope)
    while ready.hosts and not ready.fits:
        ready = ready.replace(hosts=dict(list(ready.hosts.items())[:-1]))
    return ready if ready.fits else ready.replace(provenance=provenance.replace(options={}))


def _cut(text: str | None) -> str | None:
    return text and text[:_LONGEST_TEXT]


def _devices(osds: Iterable[Osd]) -> list[str]:
    def kind(osd: Osd) -> str:
        facts = osd.metadata
        size = facts.get("bluestore_bdev_size")
        # An id is vendor, model and serial.
        models = {entry.partition("=")[2].rpartition("_")[0] for entry in facts.get("device_ids", "").split(",")}
        in_file = facts.get("bluestore_bdev_access_mode") == "file"
        words = [osd.device_class, size and f"{int(size) / 2**30:.4g} GiB", "file" * in_file, *sorted(models)]
        return " ".join(filter(None, words))

    return [f"{count} x {name}"[:_LONGEST_TEXT] for name, count in sorted(Counter(map(kind, osds)).items())][:64]


async def _options(prepared: PreparedCluster, measurement: Measurement) -> dict[str, dict[str, str]]:
    ceph, found = prepared.ceph, dict[str, list[dict[str, str]]]()
    with contextlib.suppress(RadosError):
        diffs = await gather_or_cancel(ceph.tell_osd(osd, "config diff") for osd in list(prepared.osds)[:_MOST_ASKED])
        found["osd"] = list(map(_changed, diffs))
    with contextlib.suppress(RadosError):
        mons = (await ceph.mon("quorum_status"))["quorum_names"]
        found["mon"] = [_changed(await ceph.tell_mon(mon, "config diff")) for mon in mons]
    with contextlib.suppress(RadosError):
        found["mgr"] = await _shown(ceph, "mgr", [(await ceph.mon("mgr stat"))["active_name"]])
    with contextlib.suppress(RadosError):
        if measurement.metadata_servers:
            found["mds"] = await _shown(ceph, "mds", [mds["name"] for mds in await ceph.mon("mds metadata")])
    with contextlib.suppress(RadosError, KeyError):
        if measurement.gateways:
            gateways = (await ceph.mon("service dump"))["services"]["rgw"]["daemons"]
            found["rgw"] = await _shown(ceph, "rgw", [name for name in gateways if name != "summary"])
    config = measurement.cluster.config if measurement.cluster else {}
    found["client"] = [{canonical(k): v for who in ("global", "client") for k, v in config.get(who, {}).items()}]
    return {kind: options for kind, daemons in found.items() if (options := _together(daemons))}


def _changed(answer: Json) -> dict[str, str]:
    return {
        name: str(values["final"]).lower() if isinstance(values["final"], bool) else str(values["final"])
        for name, values in answer["diff"].items()
        if values["final"] != values.get("default")
    }


async def _shown(ceph: Ceph, kind: str, names: list[str]) -> list[dict[str, str]]:
    answers = await gather_or_cancel(ceph.mon("config show", who=f"{kind}.{name}") for name in names[:_MOST_ASKED])
    return [{entry["name"]: entry["value"] for entry in answer if entry["source"] != "default"} for answer in answers]


def _together(daemons: list[dict[str, str]]) -> dict[str, str]:
    """Where daemons differ, all their values."""
    names = sorted({name for options in daemons for name in options if not _LEFT_OUT.search(name)})
    values = {name: sorted({options.get(name, "(default)") for options in daemons}) for name in names}
    kept = [name for name in names if not any(value.startswith("/") for value in values[name])]
    return {name: " | ".join(values[name])[:_LONGEST_TEXT] for name in kept[:_MOST_OPTIONS]}
