"""The command around the importer: its files and its streams."""

from cephbench.cli.input.manifests import read_manifests
from tests.support.cli import cephbench

PLAN = """\
cluster:
  osds: [a, b, c]
  clients: [d]
  conf_file: /elsewhere/ceph.conf
benchmarks:
  radosbench: {op_size: [4096], time: 5, time: 7}
"""


def test_manifests_go_to_stdout_and_notes_to_stderr(tmp_path):
    (tmp_path / "My Plan.yaml").write_text(PLAN)
    (tmp_path / "ceph.conf").write_text("[osd]\nosd_op_num_shards = 3\n")
    done = cephbench("import", "cbt", tmp_path / "My Plan.yaml")
    (tmp_path / "out.yaml").write_text(done.stdout)
    (manifest,) = read_manifests([str(tmp_path / "out.yaml")])
    assert manifest.spec().workloads[0].duration == 7
    assert manifest.spec().cluster.config.osd == {"osd_op_num_shards": "3"}
    assert "My Plan.yaml:6: benchmarks.radosbench.time comes twice" in done.stderr


def test_no_file_outside_the_plans_folder_is_read(tmp_path):
    (tmp_path / "outside").write_text("[osd]\nosd_op_num_shards = 3\n")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ceph.conf").symlink_to(tmp_path / "outside")
    for path in ("ceph.conf", "../outside", str(tmp_path / "outside")):
        (tmp_path / "in/plan.yaml").write_text(PLAN.replace("/elsewhere/ceph.conf", path))
        done = cephbench("import", "cbt", tmp_path / "in/plan.yaml")
        assert done.returncode == 0
        assert "osd_op_num_shards" not in done.stdout + done.stderr


def test_what_is_no_plan_is_refused():
    for text in ("", "- 1", "cluster: {}"):
        done = cephbench("import", "cbt", "-", stdin=text)
        assert (done.returncode, done.stdout) == (2, "")
