"""Sysctls of the whole kernel, which no test may change on the machine itself, and read-ahead on logical volumes."""

from pathlib import Path

from tests.support.guest import SCRATCH
from tests.support.lab import stalled

# The second zeroes vm.dirty_ratio, and cannot itself be set back to zero.
SYSCTLS = {"vm.swappiness": 7, "vm.dirty_bytes": 50331648}


def values():
    names = ("swappiness", "dirty_bytes", "dirty_ratio")
    disk = Path("/sys/block", Path(SCRATCH[0]).resolve().name)
    files = [*(Path("/proc/sys/vm", name) for name in names), disk / "queue/read_ahead_kb"]
    return [int(file.read_text()) for file in files]


def test_two_nodes_of_one_kernel_are_restored_to_what_it_had_before_either(guest):
    guest.add_node("b")
    guest.list_scratch(SCRATCH[0])
    guest.policy |= {"sysctls": list(SYSCTLS), "readAhead": True}
    osds = {"nodes": 1, "layout": "LVM", "devices": {"ssd": {}}}
    before = values()
    guest.start("tuned", cluster={"osds": osds, "tuning": {"sysctls": SYSCTLS, "readAhead": "12Mi"}})
    status = guest.until("tuned", lambda status: "tuning" in status, "the tuning")["status"]
    assert values() == [7, 50331648, 0, 12288]
    assert [int(file.read_text()) for file in Path("/sys/block").glob("dm-*/queue/read_ahead_kb")] == [12288]
    assert [(each["before"], each["nodes"]) for each in status["tuning"]] == [
        ("0", 2),
        (str(before[0]), 2),
        (f"{before[3]}Ki", 1),
    ]
    guest.restart_operator()
    guest.delete("tuned")
    assert values() == before


def test_a_sysctl_that_pods_do_not_have_is_named_before_anything_is_built(guest):
    name = "net.core.netdev_max_backlog"
    guest.policy |= {"sysctls": [name]}
    reason, message = stalled(guest.run("absent", cluster={"tuning": {"sysctls": {name: 2000}}}))
    assert reason == "NodeUnable"
    assert "a lacks /proc/sys/net/core/netdev_max_backlog" in message
    assert "hostNetwork" in message
