"""Calls the node program by itself, and lets it die halfway."""

import contextlib

import pytest

from cephbench.api.units import MIB
from cephbench.node.actions import carry_out
from cephbench.protocol.node.media import Medium, Partition
from tests.support.disks import order

HALVES = [Partition(number=n + 1, offset=(1 + n * 320) * MIB, size=320 * MIB) for n in range(2)]


class Crash(Exception):
    pass


@contextlib.contextmanager
def dying_after(module, tool):
    real = module.run_tool

    def run_tool(*command, **how):
        output = real(*command, **how)
        if command[0] == tool:
            raise Crash
        return output

    with pytest.MonkeyPatch.context() as patched, pytest.raises(Crash):  # noqa: PT012
        patched.setattr(module, "run_tool", run_tool)
        yield


def inspected(*entries):
    return carry_out(order("inspect", listed=entries)).devices


def claimed(entry, **fields):
    (device,) = inspected(entry)
    assert device.refusal is None
    known = {"path": device.paths[0], "identity": device.identity, "size": device.size}
    return Medium(name="device-0", node="n", kind="device", **known, **fields)


def done(action, media, **fields):
    report = carry_out(order(action, media=media, **fields))
    assert report.problems == []
    return report
