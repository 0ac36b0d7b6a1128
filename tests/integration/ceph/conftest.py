import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from cephbench.protocol.measurement import Measurement
from tests.support.ceph import LoopbackCeph, loopback_ceph
from tests.support.ceph_run import Run, conduct


@pytest.fixture(scope="package")
def ceph() -> Iterator[LoopbackCeph]:
    with loopback_ceph(extra_conf="osd_max_write_size = 64\nosd_heartbeat_min_healthy_ratio = .25") as cluster:
        # A run that takes it for an existing cluster needs this, and may be the first.
        cluster.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        yield cluster


@pytest.fixture
def start(ceph: LoopbackCeph, tmp_path: Path) -> Iterator[Callable[[Measurement], Run]]:
    """Starts a conductor and its agents on the shared cluster, and cleans up after them."""
    with contextlib.ExitStack() as runs:
        yield lambda plan: runs.enter_context(conduct(tmp_path, ceph.conf, plan))
