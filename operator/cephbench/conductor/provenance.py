"""What it takes to repeat a run: versions, options and hosts. A part that cannot be read is left out."""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterable

from cephbench.api.base import Json
from cephbench.api.provenance import Host, Provenance
from cephbench.conductor import messenger
from cephbench.conductor.ceph import Ceph
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.options import canonical
from cephbench.conductor.site import Site
from cephbench.conductor.tasks import each
from cephbench.conductor.topology import Osd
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


async def describe(site: Site, fleet: Fleet, measurement: Measurement) -> ReadyRecord:
    one_a_node = {agent.partition("/")[0]: agent for agent in reversed([*measurement.agents, *measurement.meters])}
    orders = {agent: steps.Describe(tools=agent in measurement.agents[:1]) for agent in one_a_node.values()}
    said = await fleet.canvass(orders, steps.Description, time.monotonic() + _ANSWER_SECONDS)
    hosts = {node: said[agent].host for node, agent in one_a_node.items() if agent in said}
    nodes, by_node = nodes_by_crush_name(measurement), dict[str, list[Osd]]()
    for osd in site.osds.values():
        by_node.setdefault(nodes.get(osd.host, osd.host or "unknown"), []).append(osd)
    for node, osds in by_node.items():
        told = Host(kernel=_cut(osds[0].metadata.get("kernel_version")), cpu=_cut(osds[0].metadata.get("cpu")))
        hosts[node] = hosts.get(node, told).but(devices=_devices(osds))
    tools = {name: version for description in said.values() for name, version in description.tools.items()}
    provenance = Provenance(tools=tools, options=await _options(site, measurement))
    ready = (await site.describe()).but(provenance=provenance, hosts=dict(sorted(hosts.items())[:_MOST_HOSTS]))
    carrier, scope = await messenger.observe(site, measurement.cluster.rdma_scope if measurement.cluster else None)
    ready = ready.but(messenger=carrier, rdma_scope=scope)
    while ready.hosts and not ready.fits:
        ready = ready.but(hosts=dict(list(ready.hosts.items())[:-1]))
    return ready if ready.fits else ready.but(provenance=provenance.but(options={}))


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


async def _options(site: Site, measurement: Measurement) -> dict[str, dict[str, str]]:
    ceph, found = site.ceph, dict[str, list[dict[str, str]]]()
    with contextlib.suppress(RadosError):
        diffs = await each(ceph.tell_osd(osd, "config diff") for osd in list(site.osds)[:_MOST_ASKED])
        found["osd"] = list(map(_changed, diffs))
    with contextlib.suppress(RadosError):
        mons = (await ceph.mon("quorum_status"))["quorum_names"]
        found["mon"] = [_changed(await ceph.tell_mon(mon, "config diff")) for mon in mons]
    with contextlib.suppress(RadosError):
        found["mgr"] = await _shown(ceph, "mgr", [(await ceph.mon("mgr stat"))["active_name"]])
    with contextlib.suppress(RadosError):
        if site.layers.metadata_servers:
            found["mds"] = await _shown(ceph, "mds", [mds["name"] for mds in await ceph.mon("mds metadata")])
    with contextlib.suppress(RadosError, KeyError):
        if site.layers.s3_endpoint:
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
    answers = await each(ceph.mon("config show", who=f"{kind}.{name}") for name in names[:_MOST_ASKED])
    return [{entry["name"]: entry["value"] for entry in answer if entry["source"] != "default"} for answer in answers]


def _together(daemons: list[dict[str, str]]) -> dict[str, str]:
    """Where daemons differ, all their values."""
    names = sorted({name for options in daemons for name in options if not _LEFT_OUT.search(name)})
    values = {name: sorted({options.get(name, "(default)") for options in daemons}) for name in names}
    kept = [name for name in names if not any(value.startswith("/") for value in values[name])]
    return {name: " | ".join(values[name])[:_LONGEST_TEXT] for name in kept[:_MOST_OPTIONS]}
