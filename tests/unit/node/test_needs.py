"""From a plan's needs, through a node's inspection, to the refusal."""

import os
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from cephbench.api.refusal import Refusal
from cephbench.controller.decide.snapshot import NamespaceContents, Snapshot
from cephbench.controller.decide.state import Ledger, RunState
from cephbench.controller.decide.steps import provisioning
from cephbench.node import needs
from cephbench.node.actions import carry_out
from cephbench.plan.features.needs import check_met
from cephbench.protocol.node.media import MediaOrder
from cephbench.protocol.node.needs import Lack, Need
from tests.support.specs import OWNER, nodes, osds, planned, settings


def need(kind, name, field="spec.x", roles=("osd",)):
    return Need(field=field, roles=roles, kind=kind, name=name, remedy="mend it")


def lacked(kind, name):
    return [lack.what for lack in needs.find_lacks([need(kind, name)])]


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """A kernel's folders, as depmod and sysfs lay them out."""
    index = tmp_path / "modules" / os.uname().release
    index.mkdir(parents=True)
    (index / "modules.dep").write_text("kernel/md/dm-mod.ko.xz:\nkernel/a.ko: kernel/b.ko\nkernel/block/brd.ko:\n")
    (index / "modules.builtin").write_text("kernel/block/loop.ko\n")
    (index / "modules.alias").write_text("alias fs-afs9 a\n")
    (tmp_path / "loaded/zram").mkdir(parents=True)
    (tmp_path / "devices").write_text("Character devices:\n  1 mem\n\nBlock devices:\n252 nbd\n")
    monkeypatch.setattr(needs, "DRIVERS", tmp_path / "devices")
    monkeypatch.setattr(needs, "MODULES_DIR", index.parent)
    monkeypatch.setattr(needs, "SYS_MODULE", tmp_path / "loaded")
    return tmp_path


@pytest.mark.parametrize(
    ("kind", "name", "what"),
    [
        ("module", "dm_mod", None),
        ("module", "mod", "the kernel module mod"),
        ("module", "b", "the kernel module b"),
        ("loadedModule", "zram", None),
        ("loadedModule", "loop", None),
        ("loadedModule", "nbd", None),
        ("loadedModule", "dm_mod", "the kernel module dm_mod (it is installed, but not loaded)"),
        ("fileSystem", "proc", None),
        ("fileSystem", "afs9", None),
        ("fileSystem", "afs", "the file system afs"),
        ("path", "/dev/nul?", None),
        ("path", "/dev/cephbench*", "/dev/cephbench*"),
        ("writable", "/dev/null", None),
        ("writable", "/dev/cephbench", "/dev/cephbench"),
    ],
)
def test_each_kind_of_need(kernel, kind, name, what):
    assert lacked(kind, name) == ([what] if what else [])


def test_a_brd_that_is_there_already_is_not_taken_over(kernel):
    (kernel / "loaded/brd").mkdir()
    assert "built into the kernel" in lacked("freeBrd", "brd")[0]
    (kernel / "loaded/brd/initstate").touch()
    assert "loaded already" in lacked("freeBrd", "brd")[0]


def test_nodes_that_lack_the_same_are_named_together():
    one, other = Lack(need=need("path", "a"), what="a"), Lack(need=need("path", "b", "spec.y"), what="b")
    with pytest.raises(Refusal) as refused:
        check_met({"n0": [one], "n1": [], "n2": [one, one, other]})
    assert str(refused.value) == "spec.x: n0, n2 lack a: mend it. For spec.y, n2 lacks b: mend it"


@pytest.mark.parametrize("path", ["/dev/null", "/dev/cephbench"])
def test_only_the_nodes_with_the_role_are_inspected_and_nothing_is_built_if_one_fails(path):
    plan = planned(osds(nodes=2) | {"clients": {"nodes": 1, "placement": "Separate"}}, on=nodes(3))
    now = datetime.now(UTC)
    state = RunState(plan=plan.replace(needs=[need("path", path, roles=["client"])]), stepped_at=now, admitted_at=now)
    seen = Snapshot(OWNER, now, None, settings(), b"", state, Ledger())
    state = provisioning.open_namespace(seen, state).state
    inspect = provisioning.STEPS[state.step]
    (job,) = (action.body for action in inspect(seen, state, NamespaceContents()).actions)
    pod, name = job["spec"]["template"]["spec"], job["metadata"]["name"]
    assert pod["nodeName"] == "n2"

    report = carry_out(MediaOrder.model_validate_json(pod["containers"][0]["env"][-1]["value"]))
    move = inspect(seen, state, replace(NamespaceContents(), jobs={name: job}, reports={name: report}))
    if path == "/dev/null":
        assert move.state.step == "Daemons"
    else:
        assert (move.outcome.reason, move.outcome.message) == ("NodeUnable", f"spec.x: n2 lacks {path}: mend it")
