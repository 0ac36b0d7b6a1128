"""How soon the command line answers. Run it with the `cephbench` to be measured first on PATH:

python -m benchmarks.cli
"""

import argparse
import json
import statistics
import subprocess
import time

HELP_SECONDS, FIRST_RESULT_SECONDS = 0.3, 30
# The first example with one trial: the default cluster, clients, warm-up and window of 10 s.
MANIFEST = {
    "apiVersion": "cephbench.io/v1alpha1",
    "kind": "CephBenchmark",
    "metadata": {"name": "first"},
    "spec": {"workloads": [{"name": "w", "rados": {"operations": ["write"]}, "duration": "10s", "repetitions": 1}]},
}


def timed(*words: str, stdin: str = "") -> float:
    began = time.monotonic()
    subprocess.run(["cephbench", *words], input=stdin, stdout=subprocess.DEVNULL, text=True, check=True, timeout=300)
    return time.monotonic() - began


def within(what: str, seconds: list[float], target: float) -> bool:
    spread = f"median {statistics.median(seconds):.2f} s, {min(seconds):.2f} to {max(seconds):.2f} s in {len(seconds)}"
    print(f"{what}: {spread}; the target is {target} s", flush=True)
    return max(seconds) <= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    helps = within("--help", [timed("--help") for _ in range(20)], HELP_SECONDS)
    runs = [timed("run", "--local", "-f", "-", stdin=json.dumps(MANIFEST)) for _ in range(rounds)]
    raise SystemExit(not (within("run --local, from start to exit", runs, FIRST_RESULT_SECONDS) and helps))


if __name__ == "__main__":
    main()
