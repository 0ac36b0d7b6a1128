"""What the harness itself costs on the lab, and how well its figures agree. Run from the checkout's root:

    KUBECONFIG=.lab/kubeconfig PATH=.lab/bin:$PATH .venv/bin/python -m benchmarks.harness direct

With `rook`, each round also applies the very same CephCluster by hand and times that.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from tests.support.kubectl import Kubectl, eventually
from tests.support.lab import SYSTEM, Lab, on_node, succeeded
from tests.support.specs import ROOT, merged

BY_HAND = "cephbench-by-hand"
# One exec, so that polling does not slow down the side that we compare ourselves with.
POOLS_BY_HAND = """
c() { timeout 30 ceph -m "$ROOK_CEPH_MON_HOST" --keyring /etc/ceph/keyring-store/keyring "$@"; }
until c osd stat | grep -q '3 up'; do sleep 1; done
c osd erasure-code-profile set ec21 k=2 m=1 plugin=jerasure
c osd pool create r2 64 64 replicated --size 2
c osd pool create ec21 32 32 erasure ec21
until c pg stat | grep -qE '^(96|97) pgs: \\1 active.clean;'; do sleep 1; done
"""


def report(status: dict[str, Any], trials: list[dict[str, Any]]) -> None:
    trials = sorted(trials, key=lambda trial: trial["startedAt"])
    gaps = [
        (datetime.fromisoformat(later["startedAt"]) - datetime.fromisoformat(earlier["endedAt"])).total_seconds()
        for earlier, later in itertools.pairwise(trials)
    ]
    rows = status["results"]
    in_flight = [
        row["opsPerSecond"] * row["latencyMicroseconds"]["mean"] / 1e6 / (row["clients"] * row["concurrency"])
        for row in rows
    ]
    counters = [row["counterRatio"] for row in rows]
    print(f"timings: {status['timings']}")
    print(f"between trials: median {statistics.median(gaps):.2f} s, longest {max(gaps):.2f} s, of {len(gaps)}")
    print(f"start skew: at most {max(row['startSkewMilliseconds'] for row in rows)} ms")
    print(f"the OSDs' operations over the clients': {min(counters)} to {max(counters)}")
    print(f"rate times latency over the number in flight: {min(in_flight):.3f} to {max(in_flight):.3f}", flush=True)


def copy_for_hand(lab: Lab, namespace: str) -> list[dict[str, Any]]:
    found = lab.kubectl.items("-n", namespace, "serviceaccounts,rolebindings,configmaps,cephclusters")
    found.append(lab.kubectl.get("clusterrolebinding", namespace))
    ours = [body for body in found if "cephbench.io/benchmark-uid" in body["metadata"].get("labels", {})]
    copies = [
        {key: value for key, value in body.items() if key != "status"}
        | {"metadata": {"name": body["metadata"]["name"]}}
        for body in ours
        if body["metadata"]["name"] not in ("cephbench-run", "default")
    ]
    renamed: list[dict[str, Any]] = yaml.safe_load(yaml.safe_dump(copies).replace(namespace, BY_HAND))
    return renamed


def time_by_hand(lab: Lab, objects: list[dict[str, Any]]) -> float:
    """From apply until the same two pools are clean. The devices are made beforehand, off the clock."""
    kubectl = Kubectl(lab.kubectl.kubeconfig, BY_HAND)
    spec = next(body["spec"] for body in objects if body["kind"] == "CephCluster")
    with lab.undo:
        for node in spec["storage"]["nodes"]:
            name, device = node["name"], node["devices"][0]["name"]
            ram = "/mnt/by-hand"
            on_node(name, f"mkdir -p {ram}; mount -t tmpfs -o size=6G tmpfs {ram}; truncate -s 5G {ram}/disk")
            # The first try only has the kernel make the device, for which a node gets no file by itself.
            on_node(name, f"losetup {device} {ram}/disk || true")
            on_node(name, f"mknod {device} b 7 {device.removeprefix('/dev/loop')}; losetup {device} {ram}/disk")
            lab.undo.callback(subprocess.run, [ROOT / "lab/release-devices", device.removeprefix("/dev/")], check=True)
            lab.undo.callback(
                on_node, name, f"losetup -d {device}; umount -l {ram}; rm -rf {device} {spec['dataDirHostPath']}"
            )
        kubectl("create", "namespace", BY_HAND)
        lab.undo.callback(kubectl, "-n", SYSTEM, "delete", f"cephconnection/{BY_HAND}", f"clientprofile/{BY_HAND}")
        lab.undo.callback(kubectl, "delete", f"namespace/{BY_HAND}", f"clusterrolebinding/{BY_HAND}")
        lab.undo.callback(kubectl, "delete", "cephclusters", "--all")

        def osds_run() -> bool:
            return (
                len(kubectl.items("pods", "-l", "app=rook-ceph-osd", "--field-selector", "status.phase=Running")) == 3
            )

        start = time.monotonic()
        kubectl.apply(*objects)
        eventually(osds_run, "three OSDs", 600, 1)
        kubectl("exec", "deployment/rook-ceph-mon-a", "-c", "mon", "--", "bash", "-ec", POOLS_BY_HAND)
        return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("provisioner", choices=("direct", "rook"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    lab = Lab(Kubectl(Path(os.environ["KUBECONFIG"])), arguments.provisioner)
    spec = yaml.safe_load((ROOT / "manifests/examples/sweep.yaml").read_text())["spec"]
    for _ in range(arguments.rounds):
        ended = lab.run("harness", **merged(spec, {"keepCluster": {"when": "Always"}}))
        status = succeeded(ended)
        report(status, lab.records(ended, "trial"))
        objects = copy_for_hand(lab, status["runNamespace"]) if arguments.provisioner == "rook" else None
        lab.delete_benchmarks()
        lab.assert_nothing_left()
        if objects:
            seconds = time_by_hand(lab, objects)
            print(
                f"by hand: {seconds:.1f} s; ours is {status['timings']['provisionSeconds'] / seconds:.2f}x", flush=True
            )


if __name__ == "__main__":
    main()
