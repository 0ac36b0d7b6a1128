"""`run --local` on the Ceph that is installed."""

import contextlib
import json
import os
import pty
import signal
import zipfile
from pathlib import Path

import pytest

from cephbench.cli.local.keeper import marked
from tests.support.cli import started, stored_in, succeeding
from tests.support.kubectl import eventually
from tests.support.specs import benchmark, osds, workload

BRIEF = {"warmup": "0.5s", "duration": "1s", "repetitions": 1, "clients": [1], "concurrency": [4]}
SMALL = workload(rados={"objectSizes": ["64Ki"]}, **BRIEF)


@pytest.fixture
def run(tmp_path):
    """Starts it with a TMPDIR of its own, and checks that neither a file nor a process is left of it."""
    # Longer than a socket's path may be.
    folder = tmp_path / ("tmp" * 40)
    folder.mkdir()
    with contextlib.ExitStack() as stack:

        def start(manifest, *words, **options):
            (tmp_path / "manifest.json").write_text(json.dumps(manifest))
            words = ("run", "--local", "-f", tmp_path / "manifest.json", *words)
            env = {"TMPDIR": str(folder), "KUBECONFIG": "/dev/null", "TERM": "xterm", "COLUMNS": "160"}
            return stack.enter_context(started(*words, env=env, **options))

        start.folder = folder
        yield start
    assert not list(folder.iterdir())


def on_files(**fields):
    return benchmark("here", **osds(nodes=1, file={"size": "1Gi"}), **{"workloads": [SMALL]} | fields)


def daemons_started(folder):
    def with_conductor():
        return next((found.parent for found in folder.glob("cephbench-*/conductor.out")), None)

    own = eventually(with_conductor, "the daemons to start", 120)
    assert len(marked(own)) >= 4
    return own


def test_it_measures_a_real_ceph_and_judges_the_rules(run, tmp_path):
    load = SMALL | {"rados": {"operations": ["write", "seqRead"], "objectSizes": ["64Ki"]}, "verify": True}
    rules = [{"name": "fast", "metric": "opsPerSecond", "atLeast": 10**9}]
    config = {"config": {"osd": {"osd_op_num_shards": 2}}, "osds": {"nodes": 2}}
    manifest = benchmark("here", cluster=config, workloads=[load], expect=rules)
    process = run(manifest, "-o", "json", "--export", tmp_path / "here.zip")
    out, err = process.communicate(timeout=300)
    assert process.returncode == 3, err
    status = json.loads(out)["status"]
    assert (status["cluster"]["osds"], status["pools"][0]["size"], status["expectations"][0]["met"]) == (2, 2, False)
    assert [(row["operation"], row["valid"]) for row in status["results"]] == [("write", True), ("seqRead", True)]
    for row in status["results"]:
        assert row["counterRatio"] == pytest.approx(1, rel=0.02)
    trials = json.loads(succeeding("results", tmp_path / "here.zip", "--of", "trials", "-o", "json"))
    assert [trial["bytesPerSecond"] for trial in trials] == [row["bytesPerSecond"] for row in status["results"]]


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.thorough)],
    ids=lambda number: number.name,
)
def test_nothing_is_left_however_it_is_stopped(run, number):
    process = run(on_files(), start_new_session=True)
    own = daemons_started(run.folder)
    os.killpg(process.pid, number)
    process.wait(timeout=120)
    if number == signal.SIGKILL:
        eventually(lambda: not own.exists(), "the folder to go")
    else:
        assert process.returncode == 128 + number
    assert (marked(own), own.exists()) == ([], False)
    assert "Traceback" not in process.stderr.read()


@pytest.mark.thorough
def test_a_lost_daemon_fails_the_run(run):
    process = run(on_files())
    own = daemons_started(run.folder)
    (osd,) = (pid for pid in marked(own) if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"ceph-osd"))
    os.kill(osd, signal.SIGKILL)
    out, err = process.communicate(timeout=120)
    assert ("Failed, osd.0 was ended by SIGKILL" in out, process.returncode) == (True, 1)
    (saved,) = run.folder.iterdir()
    assert f"cephbench logs {saved}" in err
    logs = succeeding("logs", saved)
    saved.unlink()
    assert "--- process osd.0, was ended by SIGKILL" in logs
    assert "ceph version" in logs.partition("--- process mon.a")[2]


@pytest.mark.thorough
def test_a_terminal_gets_a_bar_with_the_live_rate(run):
    ours, theirs = pty.openpty()
    process = run(on_files(workloads=[SMALL | {"duration": "8s"}]), stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
        while chunk := terminal.read(65536):
            shown += chunk
    assert process.wait(timeout=60) == 0
    for words in (b"0/1", b" left, window ", b" MiB/s, "):
        assert words in shown


@pytest.mark.thorough
def test_every_layer_runs(run):
    layers = {"rbd": {"operations": ["randWrite"]}, "s3": {"operations": ["put"], "objectSizes": ["64Ki"]}}
    if os.geteuid() == 0:
        layers["cephfs"] = {"operations": ["write"], "fileSize": "1Mi"}
    workloads = [{"name": name, name: layer, "dataSet": "16Mi", **BRIEF} for name, layer in layers.items()]
    process = run(on_files(workloads=workloads), "-o", "json")
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    assert [row["engine"] for row in json.loads(out)["status"]["results"] if row["bytesPerSecond"]] == list(layers)


@pytest.mark.thorough
def test_a_campaign_gets_a_round(run, tmp_path):
    spec = {"builds": 1, "template": {"spec": on_files()["spec"]}, "matrix": {"workloads.w.concurrency": [1, 4]}}
    process = run(benchmark("both") | {"kind": "CephBenchmarkCampaign", "spec": spec}, "--export", tmp_path / "c.zip")
    err = process.communicate(timeout=400)[1]
    assert process.returncode == 0, err
    stored = stored_in(tmp_path / "c.zip")
    assert len({build.resource["status"]["cluster"]["fsid"] for build in stored.benchmarks}) == 2
    (comparison,) = stored.resource["status"]["comparisons"]
    assert comparison["ratio"] > 0


@pytest.mark.thorough
@pytest.mark.skipif(os.geteuid() != 0, reason="perf and CephFS mounts need root")
def test_it_profiles_a_metadata_server_and_a_gateway(run, tmp_path):
    busy = BRIEF | {"duration": "5s"}
    workloads = [
        workload(name="files", cephfs={"operations": ["create"]}, profile={"daemon": "mds"}, **busy),
        workload(name="s3", s3={"operations": ["put"], "objectSizes": ["4Ki"]}, profile={"daemon": "rgw"}, **busy),
    ]
    process = run(on_files(workloads=workloads), "-o", "json", "--export", tmp_path / "here.zip")
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    assert [row["trials"] for row in json.loads(out)["status"]["results"]] == [1, 1]
    with zipfile.ZipFile(tmp_path / "here.zip") as export:
        assert b"Server::handle_client_request" in export.read("profiles/point-0.folded")
        assert b"RGWPutObj" in export.read("profiles/point-1.folded")
