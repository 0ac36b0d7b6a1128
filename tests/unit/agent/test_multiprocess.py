import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.split.multiprocess import Shard
from cephbench.analysis.measure.window import Window


@pytest.mark.parametrize("children", [1, 2, 3, 16])
def test_the_shares_make_up_the_whole_and_nothing_twice(children):
    shares = [Shard(child, children) for child in range(children)]
    assert sorted(slot for share in shares for slot in share.of(50)) == list(range(50))

    schedule = LoadSchedule(100, Window(101, 5), 0, interval=0.01, phase=0.003)
    due = sorted(share.paced(schedule).due(number) for share in shares for number in range(10))
    assert due == pytest.approx([schedule.due(number) for number in range(10 * children)])
