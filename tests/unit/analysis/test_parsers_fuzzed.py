"""Whatever a tool prints, a parser gives a figure or says why not. It never fails in a way that nobody catches."""

import contextlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.analysis.parsers.fio import FioOutput
from cephbench.analysis.parsers.iperf import read_report
from cephbench.analysis.parsers.rados_bench import BenchOutput
from cephbench.api.units import format_duration, parse_duration, parse_quantity, parse_size
from cephbench.plan.facts import read_scratch_list

SEEDED = settings(max_examples=150, derandomize=True, deadline=None)
ANY = st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.just([]) | st.just({})
ROW = ["2026-01-01T00:00:01.000000+0000", "1", "16", "100", "84", "335.9", "336", "0.1", "0.15"]


def like(**fields):
    return st.fixed_dictionaries({}, optional=fields) | st.fixed_dictionaries(fields) | ANY


@SEEDED
@given(like(end=like(sum_received=like(seconds=ANY | st.just(5), bytes=ANY), sum_sent=like(retransmits=ANY))))
def test_iperf(report):
    with contextlib.suppress(ValueError):
        assert read_report(json.dumps(report), 5).bytes_per_second >= 0


SIDE = like(io_bytes=ANY, lat_ns=like(N=ANY, mean=ANY, max=ANY, bins=st.dictionaries(st.sampled_from("1x"), ANY) | ANY))


@SEEDED
@given(like(jobs=st.lists(like(error=ANY, read=SIDE, write=SIDE), max_size=2)), st.text())
def test_fio(report, noise):
    output = FioOutput()
    reports = [output.read(line) for line in [*noise.splitlines(), *json.dumps(report, indent=1).splitlines()]]
    assert all(each.error or each.ops >= 0 for each in reports if each)


@SEEDED
@given(
    st.lists(st.tuples(st.integers(0, len(ROW) - 1), st.text("0123456789.-e:naif", max_size=6)), max_size=3), st.text()
)
def test_rados_bench(changes, rest):
    words = dict(enumerate(ROW)) | dict(changes)
    output = BenchOutput()
    for line in (" ".join(words.values()), rest, f"Total writes made: {rest}", f"Write size: {rest}"):
        output.read(line)
    assert all(row.finished >= 0 and row.mean_latency >= 0 for row in output.rows)


@SEEDED
@given(st.text("0123456789.eE+-KMGTPikmnush ", max_size=12) | st.text())
def test_sizes_durations_and_device_lists(text):
    for parse in (parse_size, parse_quantity):
        with contextlib.suppress(ValueError):
            assert parse(text) >= 0 or text.startswith("-")
    with contextlib.suppress(ValueError):
        seconds = parse_duration(text)
        assert abs(parse_duration(format_duration(seconds)) - seconds) < 1e-6
    assert all(entry == entry.strip() for entry in read_scratch_list(text))
