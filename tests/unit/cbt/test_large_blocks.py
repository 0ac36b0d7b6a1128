"""One block of a plan that is too large for one benchmark."""

import itertools

import pytest

from tests.support.cbt import imported, plan, points


@pytest.mark.parametrize(("iterations", "sizes"), [(1, 30), (20, 5)])
def test_it_becomes_several_and_loses_no_point(iterations, sizes):
    lists = {"op_size": [4096 * n for n in range(1, sizes + 1)], "concurrent_ops": list(range(1, 31))}
    lists["concurrent_procs"] = [1, 2]
    converted = imported(plan({"iterations": iterations, "clients": ["a"]}, radosbench={"write_only": True, **lists}))
    assert len(converted.manifests) > 1
    found = sorted((p.key.object_size_bytes, p.key.concurrency, p.key.clients) for p in points(converted))
    assert found == list(itertools.product(*lists.values()))
