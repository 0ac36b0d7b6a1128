"""A planned cluster's daemons, as processes on loopback."""

import asyncio
import json
import os
import secrets

from cephbench.cli.local.processes import Processes, free_port
from cephbench.objects import ceph_conf, gateway_script, media, s3_gateways
from cephbench.plan.media.layout import OsdPlan
from cephbench.plan.options.allowed import ResolvedOptions
from cephbench.plan.run import RunPlan
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.provisioners.direct.scripts import MAKE_MONMAP

_MAKE_OSD = ("--mkfs", "--no-mon-config", "--log-to-stderr=false")


class LocalCeph:
    def __init__(self, plan: RunPlan, processes: Processes) -> None:
        self._plan, self._processes, self._folder = plan, processes, processes.folder
        self._fsid = plan.owner.derived_id("fsid")
        self._mons = {name: free_port() for name in ceph_conf.named(plan.placement.mon)}
        self._legacy_ports = {port: free_port() for port in self._mons.values() if plan.speaks_msgr1}
        self._mgrs, self._metadata_servers = ceph_conf.named(plan.placement.mgr), ceph_conf.named(plan.placement.mds)
        self._gateways = [f"127.0.0.1:{free_port()}" for _ in plan.placement.rgw]
        self.s3_endpoint = f"http://{self._gateways[0]}" if self._gateways else None
        self.client_conf, self._conf = self._folder / "client.conf", self._folder / "ceph.conf"
        caps = ceph_conf.entities(plan)
        self._keys = {entity: ceph_conf.cephx_key(os.urandom(16)) for entity in caps}
        keyring = (ceph_conf.keyring_entry(entity, self._keys[entity], grants) for entity, grants in caps.items())
        (self._folder / "keyring").write_text("".join(keyring))
        asked: ResolvedOptions = {name: plan.options[name] for name in ("global", "client") if name in plan.options}
        self.client_conf.write_text(ceph_conf.render(asked, self._for_all()))
        defaults = ceph_conf.daemon_defaults(plan)
        self._conf.write_text(ceph_conf.render(defaults, plan.options, self._for_all(), self._for_daemons()))

    def _for_all(self) -> ResolvedOptions:
        own = {
            "mon_host": ",".join(map(self._address, self._mons.values())),
            "keyring": f"{self._folder}/keyring",
            "run_dir": str(self._folder),
            "crash_dir": str(self._folder),
            "log_file": "",
            "log_to_file": "false",
        }
        return {"global": own}

    def _for_daemons(self) -> ResolvedOptions:
        own = ceph_conf.own_daemon_options(self._plan) | {"public_addr": "127.0.0.1", "cluster_addr": "127.0.0.1"}
        # The path is relative to stay within 107 bytes. A daemon without its socket never answers a `tell`.
        own["admin_socket"] = "$name.$pid.asok"
        # Otherwise a daemon's log has only errors, and nothing on slow operations or compactions.
        own |= {"log_to_stderr": "true", "mon_cluster_log_to_stderr": "true"}
        return {"global": own | {f"{kind}_data": f"{self._folder}/$name" for kind in ("mon", "mgr", "osd", "mds")}}

    async def start(self) -> None:
        """Returns once all have been started, which is before they are ready."""
        await self._make_monmap()
        async with asyncio.TaskGroup() as tasks:
            for name in self._mons:
                tasks.create_task(self._start_mon(name))
            for kind, names in (("mgr", self._mgrs), ("mds", self._metadata_servers)):
                for name in names:
                    tasks.create_task(self._start_after_mons(kind, name))
            for osd in self._plan.layout.osds:
                tasks.create_task(self._start_osd(osd))
        if self._gateways:
            (self._folder / S3_KEYS_FILE).write_text(f"{secrets.token_hex(10).upper()}\n{secrets.token_hex(20)}\n")
        for number, address in enumerate(self._gateways):
            self._start_gateway(f"rgw.{number}" if number else "rgw", address)

    def _command(self, kind: str, identity: object) -> tuple[object, ...]:
        # The meters know this cluster's daemons by the fsid on their command lines.
        return f"ceph-{kind}", "-c", self._conf, "-i", identity, "--fsid", self._fsid

    async def _make_monmap(self) -> None:
        mons = " ".join(f"{name}={self._address(port)}" for name, port in self._mons.items())
        variables = f"FSID={self._fsid}", f"MONS={mons}", "MONMAP=monmap"
        await self._processes.run("monmap", "env", *variables, "bash", "-fc", MAKE_MONMAP)

    async def _start_mon(self, name: str) -> None:
        command = (*self._command("mon", name), "--public-addr", f"v2:127.0.0.1:{self._mons[name]}")
        await self._processes.run(f"mon.{name}", *command, "--mkfs", "--monmap", self._folder / "monmap")
        self._processes.start(f"mon.{name}", *command, "-f")

    async def _await_mons(self) -> None:
        """Ceph's own retry waits three seconds."""
        for port in self._mons.values():
            while True:
                try:
                    (await asyncio.open_connection("127.0.0.1", port))[1].close()
                    break
                except OSError:
                    await asyncio.sleep(0.05)

    async def _start_after_mons(self, kind: str, name: str) -> None:
        (self._folder / f"{kind}.{name}").mkdir()
        await self._await_mons()
        self._processes.start(f"{kind}.{name}", *self._command(kind, name), "-f")

    def _start_gateway(self, name: str, address: str) -> None:
        """It answers once the conductor has made the pools."""
        keys, data = self._folder / S3_KEYS_FILE, self._folder / name
        data.mkdir()
        env = {
            "CEPH_CONF": str(self._conf),
            **s3_gateways.script_variables(self._plan),
            "KEYS_FILE": str(keys),
            "ENDPOINT": address,
            "TLS_ENDPOINT": f"127.0.0.1:{free_port()}" if s3_gateways.serve_tls(self._plan) else "",
            "DATA_DIR": str(data),
            "FSID": self._fsid,
        }
        self._processes.start(name, "bash", "-c", gateway_script.SCRIPT, env=env)

    async def _start_osd(self, osd: OsdPlan) -> None:
        name, uuid = f"osd.{osd.id}", media.osd_uuid(self._plan, osd)
        (self._folder / name).mkdir()
        command = (*self._command("osd", osd.id), "--bluestore-block-size", osd.size)
        await self._processes.run(name, *command, *_MAKE_OSD, "--osd-uuid", uuid)
        in_ram = {} if self._plan.on_block_devices else {"crush_device_class": "ssd"}
        (self._folder / f"{name}.json").write_text(json.dumps({"cephx_secret": self._keys[name], **in_ram}))
        await self._await_mons()
        new = ("osd", "new", uuid, osd.id, "-i", f"{name}.json")
        await self._processes.run(name, "ceph", "-c", self.client_conf, *new)
        self._processes.start(name, *command, "-f", "--crush-location", f"root=default host={osd.node}")

    def _address(self, port: int) -> str:
        legacy = self._legacy_ports.get(port)
        return f"[v2:127.0.0.1:{port}" + (f",v1:127.0.0.1:{legacy}]" if legacy else "]")
