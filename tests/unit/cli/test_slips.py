"""All that is wrong with a file is told at once, each with its line, its cause and our word for it."""

import re
import textwrap

import pytest

from cephbench.cli.arguments import KubeOptions
from cephbench.cli.commands.plan import PlanTarget, Previewer
from cephbench.cli.errors import BadInput
from cephbench.cli.input.manifests import for_all, read_manifests
from tests.support.cli import cephbench

HEAD = "apiVersion: cephbench.io/v1alpha1\nkind: CephBenchmark\nmetadata: {name: b}\nspec:\n"
CAMPAIGN = HEAD.replace("CephBenchmark", "CephBenchmarkCampaign")
PLAIN = HEAD + "  workloads:\n    - name: w\n      rbd: {blockSizes: [4Ki]}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def planned(text, encoding="utf-8"):
        (tmp_path / "f").write_bytes(text.encode(encoding))
        previewer = Previewer(PlanTarget(KubeOptions(), "", None, None, local=True))
        manifests = read_manifests(["f"], previewer.plans)
        for_all(manifests, previewer.preview)
        return manifests

    return planned


def refused(read, text):
    with pytest.raises(BadInput) as error:
        read(text)
    return str(error.value).splitlines()


def assert_told(lines, *expected):
    assert [int(line.split(":")[1]) for line in lines] == [number for number, _ in expected], lines
    for line, (_, words) in zip(lines, expected, strict=True):
        assert words in line


def test_the_schema_and_the_plan_are_heard_in_one_round(read):
    text = """\
  cluster:
    osds: {encryptedDevice: true}
    config: {osd: {osd_op_num_shard: 1}}
  pools:
    - {name: ec, erasureCoded: {dataChunks: 2, m: 1}}
  workloads:
    - name: a
      rbd: {rw: randread, bs: 4k}
      iodepth: 8
      runtime: 30
    - {name: b, rados: {op_size: 4096, operations: [seq]}}
    - {name: c, rbd: {blockSizes: [1000], objectSize: 3Mi}}
"""
    assert_told(
        refused(read, HEAD + text),
        (6, "For Rook's encryptedDevice, use the field encrypted"),
        (7, "osd_op_num_shards"),
        (9, "For Rook's dataChunks, use the field k"),
        (12, "as in operations: [randRead]"),
        (12, "as in blockSizes: [4Ki]"),
        (13, "as in concurrency: [8]"),
        (14, "as in duration: 30s"),
        (15, "For CBT's op_size, use the field objectSizes"),
        (15, "Did you mean seqRead?"),
        (16, "1000 is not whole sectors"),
        (16, "use a power of two"),
    )


def test_what_only_follows_from_another_slip_is_not_told(read):
    text = """\
  workloads: [{name: w, rbd: {blockSizes: [8k]}}]
  expect: [{name: e, where: {blockSize: 8Ki}, metric: opsPerSecond, atLeast: 1}]
"""
    assert_told(refused(read, HEAD + text), (5, "write 8Ki"))
    assert_told(refused(read, HEAD + "  workloads: [{name: w, rbdd: {}}]\n"), (5, "Did you mean rbd?"))


def test_a_rule_across_fields_is_not_hidden_by_a_slip_beside_it(read):
    text = "  workloads:\n    - name: w\n      rbd: {blockSizes: [8k]}\n      latencyTarget: {p99: 10ms}\n"
    assert_told(refused(read, HEAD + text), (7, "write 8Ki"), (8, "add offeredOpsPerSecond"))


def test_the_plan_tells_options_rules_and_room_together(read):
    text = """\
  cluster: {config: {osd: {osd_op_num_shard: 1}}}
  workloads: [{name: w, rbd: {}, dataSet: 900Ti}]
  expect:
    - {name: e, where: {blockSize: 8Ki}, metric: opsPerSecond, atLeast: 1}
    - {name: f, where: {clients: 77}, metric: opsPerSecond, atLeast: 1}
"""
    expected = (5, "osd_op_num_shards"), (6, "has room for"), (8, "matches no point"), (9, "matches no point")
    assert_told(refused(read, HEAD + text), *expected)


def test_a_campaign_tells_each_slip_once_however_many_builds_have_it(read):
    text = """\
  template:
    spec:
      workloads: [{name: w, rbd: {}, iodepth: 4}]
  variants:
    - {name: a}
    - {name: b, patch: {cluster: {osds: {osdsPerDevice: 2}}}}
  matrix: {workloads.w.clients: [1, 2]}
  metrics: [iops]
"""
    expected = (7, "concurrency: [4]"), (10, "use the field perDevice"), (12, "Did you mean opsPerSecond?")
    assert_told(refused(read, CAMPAIGN + text), *expected)


def test_a_template_is_not_blamed_for_what_a_faulty_variant_would_give_it(read):
    text = "  template: {spec: {}}\n  variants: [7, {name: a, patch: {workloads: [{name: w, rbd: {}}]}}]\n"
    assert_told(refused(read, CAMPAIGN + text), (6, "must be a mapping"))


def test_a_workload_with_no_layer_is_held_to_no_rule_of_one(read):
    text = "  workloads: [{name: w, offeredOpsPerSecond: [100]}]\n"
    assert_told(refused(read, HEAD + text), (5, "exactly one of"))


def test_every_manifest_of_a_file_is_heard(read):
    second = PLAIN.replace("name: b", "name: c").replace("4Ki", "1000")
    assert_told(refused(read, f"{PLAIN.replace('4Ki', '4k')}---\n{second}"), (7, "ambiguous"), (15, "whole sectors"))


def test_a_field_in_the_wrong_place_is_shown_its_own(read):
    lines = refused(read, HEAD + "  workloads: [{name: w, blockSizes: [4Ki], rbd: {duration: 5s}}]\n")
    assert "duration is a field of the workload itself" in lines[0]
    assert "blockSizes is a field under rbd, cephfs or pvc" in lines[1]


def test_a_flood_of_slips_is_cut_short(read):
    lines = refused(read, PLAIN + "".join(f"  key{number}: 1\n" for number in range(5000)))
    assert len(lines) == 51


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("4Ki", "4\u00a0KiB", "no-break space (U+00A0)"),
        ("4Ki", "4Ki\u200b", "zero width space (U+200B)"),
        ("rbd:", "rbd\u200b:", "zero width space (U+200B)"),
        ("name: w", "name: \u201cw\u201d", "does not take for a quote"),
        ("name: w", "name:\u00a0w", "no-break space"),
        ("- name", "\u2013 name", "plain hyphen"),
        ("      rbd", "\trbd", "this line has a tab"),
        ("  workloads", "\u00a0\u00a0workloads", "no-break space"),
        ("kind: CephBenchmark", "kind: CephBenchmark\u200b", "zero width space"),
        ("spec:\n", "spec:\n  cluster: {image: default\u200b}\n", "zero width space"),
        ("4Ki", "\uff14Ki", "fullwidth digit four (U+FF14): type a plain 4"),
        ("4Ki", '"4Ki "', "a space at its start or its end"),
        ("spec:", "// sizes\nspec:", "a comment begins with #"),
        ("metadata", "\ufeffmetadata", "byte order mark"),
    ],
)
def test_a_character_that_cannot_be_seen_is_named(read, clean, typed, cause):
    assert cause in "\n".join(refused(read, PLAIN.replace(clean, typed)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_the_same(read, encoding):
    assert read(PLAIN.replace("\n", "\r\n"), encoding)[0].body == read(PLAIN)[0].body


OTHERS = """\
apiVersion: v1
kind: Namespace
metadata: {name: trials}
---
apiVersion: v1
kind: Pod
spec: {volumes: [{name: v, secret: {defaultMode: 0644}}]}
---
"""


def test_other_kinds_are_left_with_a_note(read, capfd):
    assert [each.body for each in read(OTHERS + PLAIN)] == [each.body for each in read(PLAIN)]
    assert "Namespace (f:1), Pod (f:5)" in capfd.readouterr().err
    assert "only other kinds" in refused(read, OTHERS)[0]


@pytest.mark.parametrize(("clean", "typed"), [("CephBenchmark", "Benchmark"), ("cephbench.io", "cephbnch.io")])
def test_a_misspelt_kind_or_group_of_ours_is_not_taken_for_another(read, clean, typed):
    assert clean in refused(read, f"{PLAIN.replace(clean, typed)}---\n{PLAIN.replace('name: b', 'name: c')}")[0]


def test_only_a_fraction_of_a_second_is_respelt_for_the_api_server(read):
    (manifest,) = read(PLAIN.replace("4Ki", "4KiB") + "      warmup: 0.5\n      duration: 30\n")
    sent = {"name": "w", "rbd": {"blockSizes": ["4KiB"]}, "warmup": "0.5s", "duration": 30}
    assert manifest.sendable["spec"]["workloads"] == [sent]


def test_run_tells_the_slips_though_there_is_no_cluster(tmp_path):
    (tmp_path / "f.yaml").write_text(PLAIN.replace("4Ki", "4k") + "      iodepth: 4\n")
    done = cephbench("run", "-f", str(tmp_path / "f.yaml"))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 2)


LISTS = """\
workloads:
  - name: w
    rbd: {operations: [randMixed], blockSizes: [4KiB], readPercent: [70]}
    concurrency: [4]
    clients: [1]
    pools: [default]
"""


@pytest.mark.parametrize(
    "clean",
    [
        HEAD + textwrap.indent(LISTS, "  "),
        CAMPAIGN
        + "  metrics: [opsPerSecond]\n  matrix: {workloads.w.rbd.objectSize: [4Mi]}\n  template:\n    spec:\n"
        + textwrap.indent(LISTS, " " * 6),
    ],
    ids=["benchmark", "campaign"],
)
def test_a_lone_value_is_a_list_of_one_to_the_plan_and_to_the_api_server(read, clean):
    (listed,), (lone,) = read(clean), read(re.sub(r"[][]", "", clean))
    assert lone.body != listed.body
    assert lone.sendable == listed.sendable
    if lone.is_campaign:
        assert lone.campaign_plan().configurations == listed.campaign_plan().configurations
    else:
        assert lone.spec() == listed.spec()


def test_a_lone_value_with_a_meaning_of_its_own_keeps_it(read):
    text = "  workloads: [{name: w, s3: {buckets: 4}, concurrency: auto, dataSet: 8Mi, duration: 5s}]\n"
    (workload,) = read(HEAD + text)[0].spec().workloads
    assert (workload.s3.buckets, workload.concurrency) == (4, "Auto")


def test_a_share_of_writes_is_turned_into_one_of_reads(read):
    text = "  workloads: [{name: w, rbd: {operations: randMixed, rwmixwrite: 30}}]\n"
    assert_told(refused(read, HEAD + text), (5, "as in readPercent: [70]"))
    assert_told(refused(read, HEAD + text.replace("write: 30", "read: 30")), (5, "as in readPercent: [30]"))


@pytest.mark.parametrize("typed", ["10Gb/s", "10 Gbit/s", "10Gbps", "10Gib/s"])
def test_bits_are_not_taken_for_bytes(read, typed):
    text = f"  expect: [{{name: e, metric: bytesPerSecond, atLeast: {typed}}}]\n"
    assert_told(
        refused(read, PLAIN + text),
        (8, "is in bits, and a limit is in bytes a second: write 1250M" if "Gib" not in typed else "write 1280Mi"),
    )


def test_a_comma_between_thousands_is_not_advised_into_a_list(read):
    (line,) = refused(read, PLAIN + "      offeredOpsPerSecond: 1,500\n")
    assert ("write 1500" in line, "[1,500]" in line) == (True, False)
