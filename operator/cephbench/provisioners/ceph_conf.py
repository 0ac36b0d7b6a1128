"""Ceph's configuration and key files."""

import base64
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from cephbench.api.units import GIB, MIB
from cephbench.plan.options import Options, osd_option
from cephbench.plan.pools import MAX_PGS_PER_OSD
from cephbench.plan.run import RunPlan
from cephbench.provisioners import gateway_script

CONF_DIR = "/etc/ceph"


@dataclass(frozen=True)
class Credentials:
    mon_host: str
    key: str
    user: str = "admin"


def render(*layers: Options) -> str:
    """Later layers win. The user's values were checked to hold no quote, escape, comment or line break."""
    sections: Options = {}
    for layer in layers:
        for section, options in layer.items():
            sections.setdefault(section, {}).update(options)
    return "".join(
        f"[{section}]\n" + "".join(f'{name} = "{value}"\n' for name, value in options.items())
        for section, options in sections.items()
    )


def daemon_defaults(plan: RunPlan) -> Options:
    """What both provisioners start from. All is in [global], so that the user's value wins in any section."""
    options = {
        "osd_pool_default_pg_autoscale_mode": "off",
        # For the mgr's own pool, which has to go clean on however few hosts.
        "osd_pool_default_size": str(min(3, len(plan.placement.osd))),
        "mon_allow_pool_delete": "true",
        "mon_allow_pool_size_one": "true",
        "mon_max_pg_per_osd": str(4 * MAX_PGS_PER_OSD),
        "mon_data_avail_crit": "1",
        # Each OSD would measure itself at start, and so every build would be scheduled differently.
        "osd_mclock_skip_benchmark": "true",
        # The conductor waits on maps and PG states between trials.
        "mgr_stats_period": "1",
        "mgr_tick_period": "1",
        "paxos_propose_interval": "0.1",
    }
    if not osd_option(plan.options, "osd_memory_target"):
        options["osd_memory_target"] = str(plan.osd_memory_target)
    if min(osd.size for osd in plan.layout.osds) < 16 * GIB:
        # RocksDB lets its log grow to 1 GiB, which would fill a small OSD by itself.
        options["bluestore_rocksdb_options_annex"] = f"max_total_wal_size={32 * MIB}"
    if not plan.on_block_devices:
        # BlueStore takes a file for a spinning disk, and would queue, defer and schedule its I/O as for one.
        options["bluestore_debug_enforce_settings"] = "ssd"
    if plan.placement.mds or plan.placement.rgw:
        options |= gateway_script.OPTIONS
    return {"global": options}


def client_files(plan: RunPlan, credentials: Credentials) -> dict[str, str]:
    own = {"global": {"mon_host": credentials.mon_host, "keyring": f"{CONF_DIR}/keyring"}}
    asked: Options = {section: plan.options[section] for section in ("global", "client") if section in plan.options}
    return {"ceph.conf": render(asked, own), "keyring": keyring_entry(f"client.{credentials.user}", credentials.key)}


def keyring_entry(entity: str, key: str, caps: Mapping[str, str] | None = None) -> str:
    grants = "".join(f'caps {service} = "{cap}"\n' for service, cap in (caps or {}).items())
    return f"[{entity}]\nkey = {key}\n{grants}"


def cephx_key(secret: bytes) -> str:
    """An AES key from 16 random bytes: the one kind that every release reads."""
    aes, created = 1, 0
    return base64.b64encode(struct.pack("<HQH", aes, created, len(secret)) + secret).decode()
