"""Runs benchmarks in the guest. This is not Kubernetes: the operator's own passes decide and render everything, a
store in memory holds the objects, and crun runs each pod's containers with their command, variables and mounts."""

import asyncio
import json
import os
import shlex
import time
from pathlib import Path

from cephbench.api import API_VERSION
from cephbench.api.reference import Ref
from cephbench.api.spec.benchmark import KIND
from cephbench.api.spec.media import SCRATCH_ANNOTATION
from cephbench.controller.benchmark.reconcile import Reconciler
from cephbench.plan.run import Owner
from tests.support import specs
from tests.support.guest import network
from tests.support.guest.kubelet import Kubelet
from tests.support.guest.shell import sh
from tests.support.guest.store import Client, Store

# Two blank disks of 8 GiB.
SCRATCH = ("/dev/disk/by-id/virtio-scratch0", "/dev/disk/by-id/virtio-scratch1")
_PATIENCE_SECONDS = 1200
_SMALL = {
    "cluster": {"provisioner": "direct"},
    "pools": [{"name": "one", "replicated": {"size": 1}, "failureDomain": "osd", "pgs": 8}],
    "timeouts": {"provision": "15m", "run": "15m"},
}


def brief(**fields):
    """A workload that an emulated machine gets through."""
    small = {"warmup": "2s", "duration": "10s", "repetitions": 1, "concurrency": [2], "dataSet": "16Mi"}
    layer = (
        {} if fields.keys() & {"rbd", "cephfs", "s3"} else {"rados": {"operations": ["write"], "objectSizes": ["64Ki"]}}
    )
    return specs.workload(**specs.merged(small | layer, fields))


def _traces():
    """What a run could leave on a node."""
    return {
        "devices": {size.parent.name for size in Path("/sys/class/block").glob("*/size") if int(size.read_text())},
        "mounts": {line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()},
        "folders": {path.name for path in Path("/var/lib").glob("cephbench*")},
        "containers": set(sh("crun list --quiet").split()),
    }


class Guest:
    def __init__(self):
        self.store = Store()
        self.kubelet = Kubelet(self.store)
        self._loop = asyncio.new_event_loop()
        self._owners = {}
        self.reset()

    def reset(self):
        """One node, named a, and a policy that allows privileged pods and the host's network."""
        self.store.remove(Ref("v1", "Node"))
        self.kubelet.plugins.clear()
        self.kubelet.pods.clear()
        self._traces_before = None
        self.policy = {"privileged": True, "hostNetwork": True, "maxFileSizePerNode": "8Gi"}
        sh(f"ip -4 address flush dev {network.LINK}")
        self.add_node("a")

    def add_node(self, name):
        """Returns its address. All nodes are the one guest: they share its kernel, devices and network."""
        address = f"10.0.0.{len(self.store.matching(Ref('v1', 'Node'))) + 1}"
        sh(f"ip address add {address}/24 dev {network.LINK}; ip route replace {network.SERVICES} dev {network.LINK}")
        status = {
            # More than there is: a tiny cluster stays far below what the planner budgets for it.
            "allocatable": {"cpu": "2", "memory": "8Gi"},
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"bootID": "guest", "kernelVersion": os.uname().release},
        }
        metadata = {"name": name, "labels": specs.ALLOWED, "annotations": {}}
        self.store.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
        return address

    def node(self, name="a"):
        """The stored object, to be changed in place."""
        return self.store.objects[Ref("v1", "Node", name=name)]

    def list_scratch(self, *devices, node="a"):
        self.node(node)["metadata"]["annotations"][SCRATCH_ANNOTATION] = ",".join(devices)

    def restart_operator(self):
        settings = specs.settings(**self.policy).replace(images={"default": "ceph:v20", "filestore": "ceph:v16"})
        client = Client(self.store, self.kubelet.log_of)
        self._operator = Reconciler(client, settings, lambda _: None, lambda _: None)

    def start(self, name, **fields):
        """By default one OSD on each node, a pool with one copy, and one brief workload."""
        self._traces_before = self._traces_before or _traces()
        spec = specs.merged(_SMALL | {"workloads": [brief()]}, fields)
        if not spec["workloads"]:
            del spec["pools"]
        body = specs.merged(specs.benchmark(name, **spec), {"metadata": {"namespace": "default"}})
        self._owners[name] = Owner.model_validate(self.store.add(body)["metadata"])
        self.restart_operator()

    def get(self, name):
        return self.store.objects.get(Ref(API_VERSION, KIND, "default", name))

    def until(self, name, check, what):
        """Makes the operator's passes until `check(status)` holds. Between calls the pods run on, unwatched."""
        began, said = time.monotonic(), None
        while True:
            again_in = self._loop.run_until_complete(self._operator.reconcile(self._owners[name]))
            self.kubelet.tick()
            status = (self.get(name) or {}).get("status", {})
            if (saying := (status.get("phase"), status.get("progress", {}).get("waitingFor"))) != said:
                print(f"{time.monotonic() - began:4.0f} s {name}:", *filter(None, said := saying))
            if check(status):
                return self.get(name)
            assert again_in is not None, f"it ended before {what}: {status.get('conditions')}"
            assert time.monotonic() - began < _PATIENCE_SECONDS, f"gave up waiting for {what}"
            # Seldom, since a pass competes with the pods for two emulated cores.
            time.sleep(again_in and 3)

    def finished(self, name):
        """With keepCluster, this returns while the cluster is still there."""
        return self.until(name, lambda status: status.get("phase") in ("Succeeded", "Failed"), "its end")

    def run(self, name, **fields):
        self.start(name, **fields)
        return self.finished(name)

    def delete(self, name):
        """Returns once it is torn down."""
        self.store.remove(Ref(API_VERSION, KIND, "default", name))
        self.until(name, lambda _: not self.get(name), "its removal")
        del self._owners[name]

    def records(self, ended, kind):
        selector = f"cephbench.io/benchmark-uid={ended['metadata']['uid']},cephbench.io/record={kind}"
        return [
            json.loads(each["data"]["record.json"]) for each in self.store.matching(Ref("v1", "ConfigMap"), selector)
        ]

    def pod(self, prefix):
        """The newest whose name starts so. It has `body` and `log(container)`."""
        return [pod for pod in self.kubelet.pods.values() if pod.ref.name.startswith(prefix)][-1]

    def exec(self, prefix, script):
        """In a running pod's first container."""
        pod = self.pod(prefix)
        container = pod.container_id(pod.spec["containers"][0]["name"])
        return sh(f"crun exec {container} bash -euo pipefail -c {shlex.quote(script)}")

    def logs(self, lines=25):
        return "\n".join(
            f"--- {pod.ref.name}/{each['name']}\n" + "\n".join(line[:300] for line in text.splitlines()[-lines:])
            for pod in self.kubelet.pods.values()
            for each in (*pod.spec.get("initContainers", ()), *pod.spec["containers"])
            if (text := pod.log(each["name"]))
        )

    def assert_nothing_left(self):
        """Deletes the benchmarks, and compares the guest with how it was when the first one started."""
        for name in list(self._owners):
            self.delete(name)
        assert not self.store.matching(Ref("v1", "Namespace"))
        before, self._traces_before = self._traces_before, None
        assert not before or _traces() == before
