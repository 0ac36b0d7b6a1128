"""The plan's hosts as counts. No host, address or device is carried over."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from cephbench.api.base import Json
from cephbench.api.status.results import FileSystem
from cephbench.cli.cbt.ceph_conf import CephConf
from cephbench.cli.cbt.keys import CbtSection
from cephbench.cli.cbt.loads import CbtLoad
from cephbench.cli.cbt.pools import Pools
from cephbench.cli.cbt.teuthology import TeuthologyJob
from cephbench.cli.importing.fitting import width
from cephbench.plan.settings import Settings

_RECOVERY_TESTS = ("blocking", "background")


def _hosts(cluster: CbtSection, key: str) -> set[str]:
    written = cluster.value(key) or []
    entries = list(written) if isinstance(written, list | Mapping) else [written]
    if not all(isinstance(entry, str | int | None) for entry in entries):
        raise cluster.refuse(key, "must be a host, a list of hosts or a map of them")
    # CBT hands these to pdsh, which would expand a range.
    hosts = {host.strip().rpartition("@")[2] for entry in entries if entry for host in str(entry).split(",")}
    if any(re.search(r"\[[0-9]+([-\]]|$)", host) for host in hosts):
        raise cluster.refuse(key, "a range of hosts is not expanded: list each host")
    return hosts - {""}


def _daemons(cluster: CbtSection, key: str) -> int:
    if isinstance(written := cluster.value(key), Mapping):
        return sum(len(ids) if isinstance(ids, Mapping) else 1 for ids in written.values())
    return len(_hosts(cluster, key))


class CbtCluster:
    """What every benchmark of a plan shares."""

    def __init__(self, plan: CbtSection, job: TeuthologyJob | None, read_beside: Callable[[str], str | None]) -> None:
        self._plan, self._in_teuthology = plan, bool(job)
        self.keys = plan.section("cluster")
        self._conf = (
            CephConf("conf", job.options, plan.notes)
            if job and job.options
            else CephConf.beside(self.keys, read_beside)
        )
        self.pools = Pools(self.keys, self._conf)
        self._clients, self._osds = _hosts(self.keys, "clients"), _hosts(self.keys, "osds")
        if job:
            self._clients, self._osds = self._clients or job.hosts("client"), self._osds or job.hosts("osd")
        for key, hosts in (("clients", self._clients), ("osds", self._osds)):
            if not hosts:
                self.keys.note(key, "the plan names no host; guessed one")
        self.client_hosts = len(self._clients) or 1

    def endpoint(self, run: CbtSection) -> CbtSection:
        endpoints, name = self._plan.section("client_endpoints"), run.text("client_endpoints", "")
        if name not in endpoints.data:
            raise run.refuse("client_endpoints", "must name an entry of the plan's own client_endpoints")
        return endpoints.section(name)

    def under_recovery(self, load: CbtLoad, fio_run: CbtSection | None = None) -> CbtLoad:
        if not self.keys.has("recovery_test"):
            return load
        background = fio_run and fio_run.choice("recov_test_type", "blocking", _RECOVERY_TESTS) == "background"
        test = self.keys.section("recovery_test")
        if not isinstance(osds := test.value("osds"), list) or not osds:
            raise test.refuse("osds", "must be a list of OSD ids, as in [0]")
        test.note("osds", f"cephbench picks which {len(osds)} go down and out; they return only after each trial")
        if background:
            test.note("pre_time", "dropped: recov_test_type is background, so recovery is under way from the start")
        # CBT counts from the start of the load, and cephbench from the end of the warm-up.
        after = 0 if background else max(test.seconds("pre_time", 60) - load.warmup, 0)
        duration = load.duration
        if after >= duration:
            duration = after + max(test.seconds("post_time", 60), 1)
            test.note("pre_time", "the load would end first; guessed a window that lasts post_time beyond it")
        fault = {"name": "recovery", "osdDown": {"count": len(osds), "recover": True}, "after": f"{after}s"}
        return replace(load, fault=fault, duration=duration)

    def repetitions(self) -> int:
        if not (iterations := self.keys.count("iterations", 0, least=0, most=100)):
            self.keys.note("iterations", "0 or absent, with which CBT runs nothing; guessed 1")
        if self.keys.flag("rebuild_every_test", False):
            self.keys.note("rebuild_every_test", "dropped: one cluster serves all trials; a campaign builds anew")
        return iterations or 1

    def clients(self) -> Json:
        """With no placement, clients get nodes of their own where there are enough."""
        return {"nodes": self.client_hosts} | ({"placement": "Shared"} if self._clients & self._osds else {})

    def build(self, loads: Sequence[CbtLoad], settings: Settings) -> Json:
        """Gives spec.cluster, and settles the pools."""
        if self.keys.flag("use_existing", True) and not self._in_teuthology:
            guess = "CBT would load a running cluster; guessed a new one of the same shape"
            remedy = "To load yours, replace spec.cluster with existing: {name: NAME}, from the admin's policy"
            self.keys.note("use_existing", f"{guess}. {remedy}")
        store = self._store()
        parts = {
            **store,
            "osds": self._osd_spec(loads),
            "daemons": self._daemon_spec({load.layer for load in loads}),
            "metadataPools": self.pools.metadata_size and {"size": self.pools.metadata_size},
            "background": self.keys.has("disable_balancer")
            and {"balancer": "Never" if self.keys.flag("disable_balancer", False) else "Always"},
            "config": self._conf.config(settings, filestore=store.get("objectStore") == "filestore"),
        }
        return {key: value for key, value in parts.items() if value}

    def _store(self) -> Json:
        store = (self._conf.take("osd_objectstore", "osd") or "").lower()
        if store != "filestore":
            if store != "bluestore" and self._conf.name:
                self._conf.note("osd_objectstore", "neither bluestore nor filestore is set; guessed BlueStore")
            return {}
        settings: Json = {}
        if (file_system := self.keys.text("fs", "xfs")) in ("ext4", "btrfs"):
            settings["fileSystem"] = file_system
        if file_system not in get_args(FileSystem):
            self.keys.note("fs", "dropped: FileStore runs on xfs, ext4 or btrfs")
        elif match := re.fullmatch(r"-o *([a-z0-9_=]+(,[a-z0-9_=]+)*)", self.keys.text("mount_opts", "")):
            settings["mountOptions"] = match[1]
        elif self.keys.has("mount_opts"):
            self.keys.note("mount_opts", "dropped: only the form -o a,b=c carries over")
        if self._conf.take("osd_journal_size", "osd"):
            self._conf.note("osd_journal_size", "dropped: set filestore.journalSize once the OSDs have disks")
        return {"objectStore": "filestore"} | ({"filestore": settings} if settings else {})

    def _osd_spec(self, loads: Sequence[CbtLoad]) -> Json:
        hosts, per_node = len(self._osds) or 1, self.keys.count("osds_per_node", 1, most=100)
        if not self.keys.has("osds_per_node"):
            self.keys.note("osds_per_node", "absent; guessed 1")
        lost = max(load.fault["osdDown"]["count"] if load.fault else 0 for load in loads)
        if (needed := max(*map(width, self.pools.all), self.pools.metadata_size or 0) + lost) > hosts * per_node:
            per_node = math.ceil(needed / hosts)
            why = "the pools and the recovery test" if lost else "the pools"
            self.keys.note("osds_per_node", f"{why} need {needed} OSDs to go clean; guessed {per_node}")
        self.pools.place(hosts, hosts * per_node)
        return {"nodes": hosts, "perNode": per_node}

    def _daemon_spec(self, layers: set[str]) -> Json:
        kinds: dict[str, Sequence[int]] = {"mon": (1, 3, 5), "mgr": (1, 2)}
        kinds |= {"mds": (1,)} if "cephfs" in layers else {}
        kinds |= {"rgw": range(1, 65)} if "s3" in layers else {}
        spec = {}
        for kind, counts in kinds.items():
            asked = _daemons(self.keys, f"{kind}s") or 1
            count = max(count for count in counts if count <= asked)
            if count != asked:
                why = "in CBT the others only stand by" if kind == "mds" else "the nearest that cephbench runs"
                self.keys.note(f"{kind}s", f"guessed {count} for the plan's {asked}: {why}")
            if count > 1:
                spec[kind] = {"count": count}
        return spec
