import pytest

from cephbench.analysis.parsers.rados_bench import BenchOutput

OUTPUT = """\
hints = 1
2026-01-05T10:00:00.100000+0000   sec Cur ops   started  finished  avg MB/s  cur MB/s last lat(s)  avg lat(s)
2026-01-05T10:00:00.100050+0000     0       0         0         0         0         0           -           0
2026-01-05T10:00:01.100200+0000     1      16       116       100  0.390625  0.390625   0.0100000   0.0150000
2026-01-05T10:00:02.100300+0000     2      16       116       100  0.195312         0           -   0.0150000
2026-01-05T10:00:02.100400+0000 min lat: 0.001 max lat: 0.09 avg lat: 0.015
2026-01-05T10:00:03.100400+0000     3       4       300       296  0.385417  0.382812       2e-05     9.5e-03
benchmark_data_host_1_object7 is not correct!
2026-01-05T10:00:03.400000+0000 Total time run:       3.3
Total reads made:     300
Read size:            8192
Object size:          8192
"""


def parsed():
    output = BenchOutput()
    for line in OUTPUT.splitlines(keepends=True):
        output.read(line)
    return output


def test_rows_totals_and_mismatches_are_read():
    output = parsed()
    assert [(row.finished, row.mean_latency) for row in output.rows] == [
        (0, 0),
        (100, 0.015),
        (100, 0.015),
        (296, 0.0095),
    ]
    assert round(output.rows[1].time - output.rows[0].time, 5) == 1.00015
    assert (output.total_ops, output.op_bytes, output.mismatches) == (300, 8192, 1)


def test_a_row_has_the_bytes_so_far_also_after_a_second_in_which_nothing_ended():
    assert [row.bytes for row in parsed().rows] == pytest.approx([0, 100 * 4096, 100 * 4096, 296 * 4096], rel=1e-5)


def test_rows_of_the_drain_are_left_out():
    assert len(parsed().rows_under_load(seconds=10, objects=None)) == 4
    assert len(parsed().rows_under_load(seconds=10, objects=300)) == 3
    assert len(parsed().rows_under_load(seconds=2, objects=None)) == 2
