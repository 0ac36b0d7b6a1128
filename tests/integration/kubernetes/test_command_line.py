"""The command line against a real API server and operator. A stand-in plays the conductor."""

import json
import re
import signal
from datetime import UTC, datetime, timedelta

import pytest

from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.cli.errors import BadInput
from cephbench.cli.input.documents import load_documents
from cephbench.cli.input.manifests import read_manifests
from tests.support.cli import cephbench, started, stored_in, succeeding, unwrapped
from tests.support.control_plane import write_kubeconfig
from tests.support.kubectl import KubectlError, eventually
from tests.support.specs import benchmark, osds, workload
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("operator")
TEMPLATE = """\
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: typed}
spec:
  workloads:
    - name: w
      rados: {objectSizes: [4Mi]}
"""


def at(kubectl):
    return "--kubeconfig", kubectl.kubeconfig, "-n", kubectl.namespace


def test_plain_values_are_read_as_kubectl_reads_them(cluster):
    typed = "[y, N, On, oFF, ~, 1e3, 1.5e+3, 3.0, .5, 1_000, 0x10, 0o17, 0b11, 017, 08, +4, 1:30, 2026-01-01, _1]"
    text = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: x}}\ntyped: {typed}\nkeys: {{1: a, yes: b}}\n"
    by_kubectl = json.loads(cluster("annotate", "--local", "-f", "-", "a=b", "-o", "json", stdin=text))
    ours = load_documents(text.encode(), "f")[0].value
    assert json.dumps([ours["typed"], ours["keys"]]) == json.dumps([by_kubectl["typed"], by_kubectl["keys"]])


@pytest.mark.parametrize(
    "text",
    [
        *(TEMPLATE.replace("4Mi", size) for size in ("4MB", "4MiB", "4k", "4m", "4M", '"4096"', "4e3", "4096.0")),
        *(f"{TEMPLATE}      {line}\n" for line in ("duration: 30", "duration:", 'repetitions: "3"', "verify: y")),
        *(f"{TEMPLATE}      {line}\n" for line in ("repetitions: 2.0", "repetition: 2", "cache: drop", "verify: 1")),
        TEMPLATE + "  cluster: {objectStore: BlueStore}\n",
        TEMPLATE + "  cluster: {config: {osd: {a: off, b: 1.0, c: 0.50, d: 1e3}}}\n",
        TEMPLATE.replace("name: w", "name: n"),
        TEMPLATE.replace("name: typed", "name: Typed"),
    ],
    ids=lambda text: " ".join(text.removeprefix(TEMPLATE).split())[-40:],
)
def test_the_api_server_and_the_command_line_agree(cluster, tmp_path, text):
    path = tmp_path / "typed.yaml"
    path.write_text(text)
    try:
        stored = json.loads(cluster("apply", "--dry-run=server", "-o", "json", "-f", path))
    except KubectlError:
        with pytest.raises(BadInput, match=r"typed.yaml:\d+: "):
            read_manifests([str(path)])
    else:
        assert read_manifests([str(path)])[0].spec() == parse(BenchmarkSpec, stored["spec"])


def test_a_run_is_followed_read_and_exported(kubectl, tmp_path):
    manifest = benchmark("followed", expect=[{"name": "fast", "metric": "opsPerSecond", "atLeast": 10**9}])
    path, export = tmp_path / "manifest.json", tmp_path / "export.zip"
    path.write_text(json.dumps(manifest))
    (plan,) = json.loads(succeeding("plan", "-f", path, "-o", "json", *at(kubectl)))
    assert not kubectl.items("cb")

    with started("run", "-f", path, "-o", "json", "--export", export, *at(kubectl)) as run:
        eventually(lambda: kubectl.get("cb", "followed"), "the benchmark")
        conductor = StandIn(kubectl, "followed")
        assert "It waits for the conductor to start" in succeeding("why", "followed", *at(kubectl))
        conductor.finish()
        out, err = run.communicate(timeout=120)
    status = kubectl.get("cb", "followed")["status"]
    assert run.returncode == 3, err
    assert "followed: Provisioning" in err
    assert json.loads(out)["status"]["results"] == status["results"]
    assert plan["plan"].items() <= status["plan"].items()
    assert len(stored_in(export).records) == 5
    assert succeeding("results", "cb/followed", *at(kubectl)) == succeeding("results", export)
    assert re.search(r"RESULT +AGE\nfollowed +Failed +3 +3 +ExpectationsNotMet ", kubectl("get", "cb"))
    described = kubectl("describe", "cb", "followed")
    assert "\nStatus:\n  Answer:\n    ExpectationsNotMet\n    fast is missed: rate was " in described
    assert "Did you mean followed?" in cephbench("results", "folowed", *at(kubectl)).stderr

    again = cephbench("run", "-f", "-", *at(kubectl), stdin=benchmark("followed"))
    assert (again.returncode, again.stdout) == (2, "")
    assert f"cephbench results cb/followed -n {kubectl.namespace}" in again.stderr
    assert kubectl.get("cb", "followed")["status"]["results"] == status["results"]
    edited = benchmark("followed", suspend=True, workloads=[workload(duration="1m", clients=1)])
    refused = cephbench("run", "-f", "-", *at(kubectl), stdin=edited)
    assert (refused.returncode, "--replace" in refused.stderr) == (2, True)
    held = cephbench("run", "--replace", "-f", "-", *at(kubectl), stdin=edited)
    assert (held.returncode, "Suspended" in held.stdout, "set spec.suspend to false" in held.stderr) == (2, True, True)


def test_what_the_operator_refuses_is_bad_input(kubectl):
    done = cephbench("run", "-f", "-", *at(kubectl), stdin=benchmark("wide", **osds(nodes=4)))
    assert done.returncode == 2
    assert "spec.cluster.osds.nodes: needs 4 nodes" in unwrapped(done.stdout)


def test_plan_says_what_to_ask_for_if_it_may_not_read(kubectl, tmp_path):
    kubectl("create", "serviceaccount", "nobody")
    server = json.loads(kubectl.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    config = write_kubeconfig(tmp_path / "config", server, kubectl("create", "token", "nobody").strip())
    done = cephbench("plan", "-f", "-", "--kubeconfig", config, stdin=benchmark("x"))
    assert done.returncode == 4
    assert "--settings" in done.stderr
    assert "--nodes" in done.stderr


@pytest.mark.thorough
def test_ctrl_c_leaves_the_benchmark_running(kubectl, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(benchmark("left")))
    with started("run", "-f", tmp_path / "manifest.json", *at(kubectl)) as run:
        run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert "goes on" in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "deletionTimestamp" not in kubectl.get("cb", "left")["metadata"]


@pytest.mark.thorough
def test_a_campaign_is_followed_and_exported_with_its_builds(kubectl, tmp_path):
    spec = {"builds": 1, "template": {"spec": benchmark("x")["spec"]}, "matrix": {"workloads.w.concurrency": [1, 2]}}
    (tmp_path / "c.json").write_text(json.dumps(benchmark("both") | {"kind": "CephBenchmarkCampaign", "spec": spec}))
    with started("run", "-f", tmp_path / "c.json", "--export", tmp_path / "c.zip", *at(kubectl)) as run:
        for index in range(2):
            (build,) = eventually(lambda index=index: kubectl.items("cb")[index:], "the next build")
            StandIn(kubectl, build["metadata"]["name"]).finish()
        out, err = run.communicate(timeout=120)
    assert run.returncode == 0, err
    assert "Inconclusive" in out
    assert [len(build.records) for build in stored_in(tmp_path / "c.zip").benchmarks] == [5, 5]
    assert "two builds a side" in unwrapped(succeeding("why", "cbc/both", *at(kubectl)))
    assert re.search(
        r"RESULT +AGE\nboth +Succeeded .* concurrency=2 [\d.]+% (faster|slower), not proven", kubectl("get", "cbc")
    )
    assert re.search(r"\nStatus:\n  Answer:\n    concurrency=2 ", kubectl("describe", "cbc", "both"))


@pytest.mark.thorough
def test_a_campaign_gives_only_the_figures_of_a_round_that_the_command_saw_end(kubectl, tmp_path):
    def written(**fields):
        spec = {"builds": 1, "template": {"spec": benchmark("x")["spec"]}, "schedule": "0 0 1 1 *"} | fields
        (tmp_path / "c.json").write_text(json.dumps(benchmark("c") | {"kind": "CephBenchmarkCampaign", "spec": spec}))
        return "run", "-f", tmp_path / "c.json", "-o", "json", *at(kubectl)

    def followed_to_its_end(number, **fields):
        with started(*written(**fields)) as run:
            assert "c: " in run.stderr.readline()
            (build,) = eventually(lambda: kubectl.items("cb", "-l", f"cephbench.io/round={number}"), "the build")
            StandIn(kubectl, build["metadata"]["name"]).finish()
            out, err = run.communicate(timeout=120)
        assert run.returncode == 0, err
        assert json.loads(out)["status"]["rounds"][0]["number"] == number

    followed_to_its_end(1)
    for rules in ({}, {"marginPercent": 7}):
        again = cephbench(*written(**rules))
        assert (again.returncode, again.stdout, "cephbench start cbc/c" in again.stderr) == (2, "", True)
    followed_to_its_end(2, seed=2)

    due = datetime.now(UTC) - timedelta(minutes=10)
    schedule = f"{due.minute} {due.hour} * * *"
    assert cephbench(*written(seed=2, schedule=schedule)).returncode == 2
    kubectl.patch("cbc", "c", {"status": {"nextRoundAt": f"{due:%FT%H:%M}:00Z"}}, "--subresource=status")
    eventually(lambda: kubectl.items("cb", "-l", "cephbench.io/round=3"), "the scheduled round")
    followed_to_its_end(3, seed=2, schedule=schedule)
