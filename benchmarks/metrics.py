"""The operator's memory, scrape time and idle writes with many finished benchmarks. It needs no lab:

make test-tools && PATH=.lab/bin:$PATH .venv/bin/python -m benchmarks.metrics
"""

import argparse
import asyncio
import gzip
import json
import re
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.targets import Target, conclude
from cephbench.controller.decide.restores import marking
from cephbench.plan.run import Owner
from tests.support.control_plane import ADMIN_TOKEN, OperatorProcess, add_node, control_plane, fetch, install_chart
from tests.support.kubectl import Kubectl, eventually
from tests.support.metrics import Series, prometheus
from tests.support.specs import benchmark, merged, workload
from tests.support.stand_in import StandIn

IDLE_SECONDS = 70
SCRAPES = 10
_PATH = "/apis/cephbench.io/v1alpha1/namespaces/default/cephbenchmarks"


def finish_one(kubectl: Kubectl, rows: int) -> dict:
    sizes = [f"{4 * (n + 1)}Ki" for n in range(rows // 2)]
    sweep = workload(rados={"operations": ["write", "seqRead"], "objectSizes": sizes})
    kubectl.apply(benchmark("original", workloads=[sweep]))
    StandIn(kubectl, "original").finish()
    kubectl.finished("original")
    eventually(lambda: "finalizers" not in kubectl.get("cb", "original")["metadata"], "the finalizer to go")
    return kubectl.get("cb", "original")


async def copy(kubectl: Kubectl, original: dict, count: int) -> None:
    config = json.loads(kubectl.kubeconfig.read_text())
    headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
    server, connector = config["clusters"][0]["cluster"]["server"], aiohttp.TCPConnector(ssl=False)
    async with aiohttp.ClientSession(server, headers=headers, connector=connector, raise_for_status=True) as session:
        for number in range(count):
            async with session.post(_PATH, json=original | {"metadata": {"name": f"copy-{number}"}}) as reply:
                made = await reply.json()
            # As if each had run itself, or the operator would take it for a restored one.
            async with session.put(f"{_PATH}/copy-{number}", json=merged(made, marking(made["metadata"]))) as reply:
                made = await reply.json()
            status = original["status"] | {"runNamespace": Owner.model_validate(made["metadata"]).run_namespace}
            async with session.put(f"{_PATH}/copy-{number}/status", json=made | {"status": status}):
                pass


def scrape(operator: OperatorProcess) -> tuple[float, bytes]:
    began = time.monotonic()
    status, body = fetch(f"https://{operator.tls_address}/metrics", ADMIN_TOKEN, {"Accept-Encoding": "gzip"})
    assert status == 200, body
    return time.monotonic() - began, body


def writes(kubectl: Kubectl) -> float:
    """To any kind that the operator may write, by anyone."""
    requests = Series.parse(kubectl("get", "--raw", "/metrics")).samples
    ours = re.compile("cephbenchmark.*|configmaps|events|namespaces|rolebindings")
    return sum(
        value
        for name, labels, value in requests
        if name == "apiserver_request_total"
        and labels["verb"] not in ("GET", "LIST", "WATCH")
        and ours.fullmatch(labels["resource"])
    )


def measure(kubectl: Kubectl, operator: OperatorProcess, folder: Path) -> list[Target]:
    before, began = writes(kubectl), time.monotonic()
    operator.start()
    eventually(lambda: operator.get("/metrics"), "the first scrape", 300, pause=0.5)
    print(f"start to the first scrape: {time.monotonic() - began:.1f} s")
    scrapes = []
    for number in range(SCRAPES):
        # The operator would otherwise send the text that it rendered last.
        kubectl("annotate", "cb", "original", "--overwrite", f"scrape={number}")
        time.sleep(0.5)
        scrapes.append(scrape(operator))
    seconds, text = [took for took, _ in scrapes], gzip.decompress(scrapes[0][1])
    series = sum(not line.startswith(b"#") for line in text.splitlines())
    print(f"{series} series, {len(text) / 1e6:.1f} MB, sent as {len(scrapes[0][1]) / 1e6:.1f} MB")
    print(f"a scrape: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s, of {SCRAPES}")
    with prometheus(folder, kubectl, operator.tls_address, every="10s") as scraping:
        time.sleep(IDLE_SECONDS)
        took = [
            f"{value:.2f}"
            for value in dict.fromkeys(value for _, value in scraping.since_start("scrape_duration_seconds"))
        ]
    print(f"Prometheus's own scrapes, with parsing and storing: {', '.join(took)} s")
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{operator.process.pid}/status").read_text())
    shown = sum(line.startswith(b"cephbench_benchmark_info{") for line in text.splitlines())
    omitted = Series.parse(text.decode()).value("operator_omitted_resources", kind="CephBenchmark")
    print(f"{shown} benchmarks are shown, and {omitted:.0f} are left out")
    stored = len(kubectl("get", "cb", "--no-headers").splitlines())
    return [
        Target("benchmarks that are shown or counted as left out", shown + omitted, at_least=stored),
        Target("the operator's peak memory, MiB", int(peak) / 1024, at_most=160),
        Target("the longest scrape, s", max(seconds), at_most=1),
        Target(
            f"writes from the start through {IDLE_SECONDS} s of idleness", writes(kubectl) - before - SCRAPES, at_most=0
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--benchmarks", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=16, help="an even number, up to 64")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, control_plane(folder := Path(name)) as kubectl:
        install_chart(kubectl)
        for node in "abc":
            add_node(kubectl, node)
        operator = OperatorProcess(kubectl, folder)
        try:
            operator.start()
            original = finish_one(kubectl, arguments.rows)
            operator.kill()
            asyncio.run(copy(kubectl, original, arguments.benchmarks - 1))
            targets = measure(kubectl, operator, folder)
        finally:
            operator.kill()
    conclude(targets)


if __name__ == "__main__":
    main()
