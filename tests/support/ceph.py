"""A real Ceph on loopback: one mon, one mgr and a few OSDs, with all its files in one folder."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cephbench.objects import gateway_script
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.names import Names

COMMAND_TIMEOUT_SECONDS = 90

_CONF = """\
[global]
fsid = {fsid}
mon_host = [v2:127.0.0.1:{port}]
public_network = 127.0.0.0/8
public_addr = 127.0.0.1
cluster_addr = 127.0.0.1
ms_bind_msgr1 = false
run_dir = {folder}
crash_dir = {folder}
keyring = {folder}/keyring
log_file = {folder}/$name.log
mon_cluster_log_to_file = false
auth_allow_insecure_global_id_reclaim = false
mon_data_avail_crit = 1
mgr_initial_modules =
mgr_stats_period = 1
mgr_tick_period = 1
paxos_propose_interval = 0.1
osd_pool_default_size = 2
osd_class_update_on_start = false
{layers}
{extra}
[mon]
mon_data = {folder}/$name
[mgr]
mgr_data = {folder}/$name
[mds]
mds_data = {folder}/$name
[osd]
osd_data = {folder}/$name
osd_memory_target = 1073741824
osd_mclock_skip_benchmark = true
bluestore_block_size = {osd_bytes}
bluestore_rocksdb_options_annex = max_total_wal_size=33554432
osd_journal_size = 256
"""


@dataclass(frozen=True)
class Osd:
    host: str
    device_class: str = "ssd"
    # BlueStore's device. Without one it uses a file.
    block: Path | None = None
    # Where FileStore's filesystem is mounted.
    filestore: Path | None = None
    # FileStore's journal. Without one it is a file in that filesystem.
    journal: Path | None = None


THREE_HOSTS = (Osd("host-a"), Osd("host-b"), Osd("host-c"))


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


def run(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS)
    if done.returncode:
        raise RuntimeError(f"{words[0]} exited {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def ceph_release() -> int:
    return int(run("ceph-osd", "--version").split()[2].partition(".")[0])


@dataclass
class LoopbackCeph:
    folder: Path
    osds: Sequence[Osd]
    daemons: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)
    fsid: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def conf(self) -> Path:
        """What a client needs, and no more."""
        return self.folder / "client.conf"

    @property
    def _daemon_conf(self) -> Path:
        return self.folder / "ceph.conf"

    def ceph(self, *words: object) -> Any:
        output = run("ceph", "-c", self.conf, "--format", "json", *words)
        return json.loads(output) if output.strip() else None

    def rados(self, *words: object) -> str:
        return run("rados", "-c", self.conf, *words)

    def set_choose_total_tries(self, tries: int) -> None:
        crush_map = self.folder / "crushmap"
        self.ceph("osd", "getcrushmap", "-o", crush_map)
        run("crushtool", "-i", crush_map, "--set-choose-total-tries", tries, "-o", crush_map)
        self.ceph("osd", "setcrushmap", "-i", crush_map)

    def await_up(self) -> None:
        def up() -> bool:
            return self.ceph("osd", "stat")["num_up_osds"] == len(self.osds) and self.ceph("mgr", "stat")["available"]

        wait_until(up, "the OSDs and the manager", 120)

    def start(self, osd_bytes: int, extra_conf: str) -> None:
        fsid, port = self.fsid, free_port()
        layers = "\n".join(f"{name} = {value}" for name, value in gateway_script.OPTIONS.items())
        self._daemon_conf.write_text(
            _CONF.format(fsid=fsid, port=port, folder=self.folder, osd_bytes=osd_bytes, layers=layers, extra=extra_conf)
        )
        self.conf.write_text(f"[global]\nmon_host = [v2:127.0.0.1:{port}]\nkeyring = {self.folder}/keyring\n")
        (self.folder / S3_KEYS_FILE).write_text(f"{secrets.token_hex(10).upper()}\n{secrets.token_hex(20)}\n")
        keys = self._write_keyring()
        monmap = self.folder / "monmap"
        run("monmaptool", "--create", "--fsid", fsid, "--addv", "a", f"[v2:127.0.0.1:{port}]", monmap)
        run("ceph-mon", "-c", self._daemon_conf, "-i", "a", "--mkfs", "--monmap", monmap)
        self.start_daemon("mon.a")
        (self.folder / "mgr.a").mkdir()
        self.start_daemon("mgr.a")
        self._make_osds(keys)

    def start_daemon(self, name: str) -> None:
        kind, identity = name.split(".")
        with (self.folder / f"{name}.out").open("ab") as output:
            command = [f"ceph-{kind}", "-c", str(self._daemon_conf), "-i", identity, "-f", "--fsid", self.fsid]
            # Debian's Ceph 20 looks for its object classes by a relative path.
            self.daemons[name] = subprocess.Popen(command, stdout=output, stderr=output, cwd="/")

    def start_mds(self, name: str) -> None:
        """As a standby."""
        if f"mds.{name}" not in self.daemons:
            caps = ("mon", "allow profile mds", "mgr", "allow profile mds", "osd", "allow *", "mds", "allow *")
            entry = run("ceph", "-c", self.conf, "auth", "get-or-create", f"mds.{name}", *caps)
            with (self.folder / "keyring").open("a") as keyring:
                keyring.write(entry)
            self.start_daemon(f"mds.{name}")

    @contextlib.contextmanager
    def gateway(self, run_id: str, pools: int, *, tls: bool = False) -> Iterator[str]:
        """Yields its endpoint at once. It answers when that run has made its pools."""
        names, address = Names(run_id), f"127.0.0.1:{free_port()}"
        folder = Path(tempfile.mkdtemp(prefix="rgw-", dir=self.folder))
        settings = {
            "CEPH_CONF": str(self._daemon_conf),
            "GATEWAY_POOL": names.gateway_pool(),
            "PLACEMENTS": " ".join(f"{names.placement(index)}={names.pool(index)}" for index in range(pools)),
            "KEYS_FILE": str(self.folder / S3_KEYS_FILE),
            "ENDPOINT": address,
            "TLS_ENDPOINT": f"127.0.0.1:{free_port()}" if tls else "",
            "CEPH_USER": "admin",
            "DATA_DIR": str(folder),
            "FSID": self.fsid,
        }
        with (folder / "output").open("wb") as output:
            command = ["setpriv", "--pdeathsig", "KILL", "bash", "-c", gateway_script.SCRIPT]
            gateway = subprocess.Popen(
                command, env=os.environ | settings, stdout=output, stderr=output, process_group=0
            )
        try:
            yield f"http://{address}"
        finally:
            os.killpg(gateway.pid, signal.SIGKILL)
            gateway.wait()

    def kill_daemon(self, name: str) -> None:
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def _write_keyring(self) -> dict[str, str]:
        everything = {"mon": "allow *", "osd": "allow *", "mgr": "allow *", "mds": "allow *"}
        osd = {"mon": "allow profile osd", "mgr": "allow profile osd", "osd": "allow *"}
        caps = {"mon.": {"mon": "allow *"}, "client.admin": everything, "mgr.a": everything}
        caps |= {f"osd.{number}": osd for number in range(len(self.osds))}
        keys = {name: run("ceph-authtool", "--gen-print-key").strip() for name in caps}
        with (self.folder / "keyring").open("w") as keyring:
            for name, allowed in caps.items():
                keyring.write(f"[{name}]\nkey = {keys[name]}\n")
                keyring.writelines(f'caps {service} = "{cap}"\n' for service, cap in allowed.items())
        return keys

    def _make_osds(self, keys: dict[str, str]) -> None:
        with self._daemon_conf.open("a") as conf:
            for number, osd in enumerate(self.osds):
                conf.write(f"[osd.{number}]\ncrush_location = root=default host={osd.host}\n")
                conf.write("osd_crush_initial_weight = 1\n")
                if osd.block:
                    conf.write(f"bluestore_block_path = {osd.block}\n")
                if osd.filestore:
                    conf.write(f"osd_objectstore = filestore\nosd_data = {osd.filestore}\n")
                    conf.write(f"osd_journal = {osd.journal or osd.filestore / 'journal'}\n")

        def make(number: int) -> None:
            name, identity = f"osd.{number}", uuid.uuid4()
            (self.folder / name).mkdir()
            details = self.folder / f"{name}.json"
            details.write_text(
                json.dumps({"cephx_secret": keys[name], "crush_device_class": self.osds[number].device_class})
            )
            self.ceph("osd", "new", identity, number, "-i", details)
            mkfs = ("--mkfs", "--no-mon-config", "--osd-uuid", identity)
            run("ceph-osd", "-c", self._daemon_conf, "-i", number, *mkfs)
            self.start_daemon(name)

        with ThreadPoolExecutor() as threads:
            list(threads.map(make, range(len(self.osds))))


@contextlib.contextmanager
def loopback_ceph(
    osds: Sequence[Osd] = THREE_HOSTS, *, osd_bytes: int = 2**30, extra_conf: str = ""
) -> Iterator[LoopbackCeph]:
    """Yields once the daemons have been started, which is before they are ready."""
    memory = Path("/dev/shm")
    roomy = os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > osd_bytes * len(osds)
    with tempfile.TemporaryDirectory(prefix="cephbench-", dir=memory if roomy else None) as folder:
        cluster = LoopbackCeph(Path(folder), osds)
        try:
            cluster.start(osd_bytes, extra_conf)
            yield cluster
        finally:
            for name in list(cluster.daemons):
                cluster.kill_daemon(name)
