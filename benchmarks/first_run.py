"""The first example on the lab from apply to results, against the same with fixed lengths of 3 x (2 s + 10 s)."""

import argparse
import os
import statistics
import time
from pathlib import Path

import yaml

from benchmarks.targets import Target, conclude
from tests.support.kubectl import Kubectl
from tests.support.lab import Lab, succeeded
from tests.support.specs import ROOT

_FIXED = {"warmup": "2s", "duration": "10s", "repetitions": 3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    rounds = parser.parse_args().rounds
    lab = Lab(Kubectl(Path(os.environ["KUBECONFIG"])), "direct")
    (workload,) = yaml.safe_load((ROOT / "manifests/examples/first.yaml").read_text())["spec"]["workloads"]
    seconds: dict[str, list[float]] = {"open": [], "fixed": []}
    for _ in range(rounds):
        for name, lengths in (("open", {}), ("fixed", _FIXED)):
            began = time.monotonic()
            rows = succeeded(lab.run("first-run", workloads=[workload | lengths]))["results"]
            seconds[name].append(time.monotonic() - began)
            told = [(row["opsPerSecond"], row["interval"]["percent"], row["stoppedBy"]) for row in rows]
            print(f"{name}: {seconds[name][-1]:.1f} s; op/s, interval in % and stop: {told}", flush=True)
            lab.delete_benchmarks()
    ratio = statistics.fmean(seconds["open"]) / statistics.fmean(seconds["fixed"])
    conclude([Target("from apply to results, over the same with fixed lengths", ratio, at_most=1.1)])


if __name__ == "__main__":
    main()
