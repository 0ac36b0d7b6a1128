"""What a command does when a file or a stream lets it down, or is its own input."""

import json
import os
import resource
import shutil
import subprocess
import tracemalloc

import pytest

from cephbench.cli.input.documents import load_documents
from tests.support.cli import BENCHMARK_EXPORT, CAMPAIGN_EXPORT, COMMAND, cephbench, stored_in, succeeding
from tests.support.specs import benchmark, osds


def spawned(*words, before=None, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [*COMMAND, *map(str, words)]
    # A limit on the size of files would leave cut bytecode behind.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, text=True, timeout=120, check=False, preexec_fn=before, env=env, **streams)


def limited(what, amount):
    return lambda: resource.setrlimit(what, (amount, amount))


@pytest.fixture
def kept(tmp_path):
    path = tmp_path / "keep.zip"
    shutil.copyfile(BENCHMARK_EXPORT, path)
    return path


def test_a_write_that_fails_leaves_the_old_file(kept):
    done = spawned("export", CAMPAIGN_EXPORT, "--to", kept, before=limited(resource.RLIMIT_FSIZE, 2000))
    assert (done.returncode, "File too large" in done.stderr) == (2, True)
    assert kept.read_bytes() == BENCHMARK_EXPORT.read_bytes()
    assert list(kept.parent.iterdir()) == [kept]


def test_a_link_and_the_mode_of_a_file_outlive_its_replacement(kept):
    kept.chmod(0o600)
    (link := kept.with_name("link.zip")).symlink_to(kept)
    succeeding("export", CAMPAIGN_EXPORT, "--to", link)
    assert (link.is_symlink(), kept.stat().st_mode & 0o777) == (True, 0o600)
    assert stored_in(kept) == stored_in(CAMPAIGN_EXPORT)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        succeeding("export", BENCHMARK_EXPORT, "-o", "csv", "--to", pipe)
        assert reader.read().startswith("benchmark,")


@pytest.mark.parametrize(
    "words",
    [("report", "IN", "--to"), ("export", "IN", "-o", "csv", "--to"), ("run", "--local", "-f", "IN", "--export")],
    ids=lambda words: words[0],
)
def test_no_command_overwrites_its_input(kept, words):
    (link := kept.with_name("link.zip")).symlink_to(kept)
    done = cephbench(*(kept if word == "IN" else word for word in words), link)
    assert (done.returncode, "is also what this command reads" in done.stderr) == (2, True)
    assert kept.read_bytes() == BENCHMARK_EXPORT.read_bytes()


@pytest.mark.parametrize(
    ("words", "name", "form"),
    [
        (["report"], "out.md", "markdown"),
        (["report"], "out.html", "html"),
        (["report", "-o", "html"], "out.md", "html"),
        (["export", "-o", "json"], "out.csv", "json"),
    ],
)
def test_a_files_name_chooses_its_form_unless_one_is_given(tmp_path, words, name, form):
    succeeding(*words, BENCHMARK_EXPORT, "--to", tmp_path / name)
    assert (tmp_path / name).read_text().split() == succeeding(words[0], BENCHMARK_EXPORT, "-o", form).split()


def test_an_export_keeps_every_record_whatever_its_files_name(tmp_path):
    succeeding("export", BENCHMARK_EXPORT, "--to", tmp_path / "backup.json")
    assert stored_in((tmp_path / "backup.json").rename(tmp_path / "backup.zip")) == stored_in(BENCHMARK_EXPORT)


def test_reading_a_small_export_takes_little_memory():
    done = spawned("why", BENCHMARK_EXPORT, before=limited(resource.RLIMIT_AS, 2_000_000 * 1024))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_long_key_over_a_long_list_takes_little_memory():
    tracemalloc.start()
    try:
        (document,) = load_documents(b"? " + b"k" * 100_000 + b"\n: [" + b"1," * 2000 + b"]", "f")
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    assert document.where("k" * 100_000 + "[7]") == "f:1"


@pytest.mark.parametrize("words", [("results", BENCHMARK_EXPORT, "-o", "csv"), ("--help",)], ids=lambda w: w[0])
def test_a_stdout_that_takes_nothing_gets_a_message_or_the_code_of_sigpipe(words):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = spawned(*words, stdout=full)
    assert (done.returncode, done.stderr) == (4, "error: [Errno 28] No space left on device\n")
    done = spawned(*words, before=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (4, "error: [Errno 9] Bad file descriptor\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = spawned(*words, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("name", ["a,b", "a;b", "a b", "a#b"])
def test_a_tmpdir_that_ceph_would_misread_is_refused(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / name))
    manifest = json.dumps(benchmark("odd", **osds(nodes=1, file={"size": "1Gi"})))
    done = cephbench("plan", "--local", "-f", "-", stdin=manifest)
    assert (done.returncode, "set TMPDIR to another folder" in done.stderr) == (2, True)
