"""The charts that the studies are known by, read back from a browser and held to the figures of real runs."""

import statistics
from dataclasses import replace

import pytest

from cephbench.api.units import MIB
from cephbench.cli import report
from cephbench.cli.report.charts.growth import by_osds
from cephbench.cli.report.charts.resource_use import at_the_osds
from cephbench.cli.report.data import ReportData
from tests.support.browser import charts, chromium, opened
from tests.support.reports import exported, with_status

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """An export's charts in one section, and its rows by number."""
    found = {}

    def of(name, section):
        if name not in found:
            (path := tmp_path_factory.mktemp("report") / "report.html").write_text(report.html([exported(name)]))
            with opened(browser, path) as page:
                found[name] = charts(page)
        own = [chart for chart in found[name] if chart.section == section]
        assert own
        return own, {entry.number: entry for entry in ReportData([exported(name)]).entries}

    with chromium() as browser:
        yield of


def near(values):
    return pytest.approx(values, rel=1e-3, abs=1e-4 * max(values))


def lines(found, entries):
    for chart in found:
        for index, (label, numbers) in enumerate(chart.legend):
            yield chart, index, label, [entries[number] for number in numbers]


def test_rate_by_osds(drawn):
    found, entries = drawn("diamond-ram", "osds")
    assert [chart.title for chart in found] == ["S3 PUTs, 1 MB", "S3 GETs, 1 MB"]
    assert by_osds(ReportData([exported("diamond-ram")]))[0].charts[0].note == "1 OSD: 2g. 2 OSDs: 1g."
    for chart, index, _, line in lines(found, entries):
        assert [entry.run.benchmark.status.cluster.osds for entry in line] == [1, 2]
        assert chart.along(0, f"marks{index}") == near([1, 2])
        assert chart.along(1, f"marks{index}") == near([entry.row.bytes_per_second / MIB for entry in line])


def test_builds_that_differ_in_more_than_their_size_are_not_joined():
    campaign = exported("diamond-ram")
    first, second = campaign.benchmarks
    other = second.spec.replace(cluster=second.spec.cluster.replace(image="reef"))
    assert by_osds(ReportData([campaign]))
    assert not by_osds(ReportData([replace(campaign, benchmarks=[first, replace(second, spec=other)])]))


def test_variants_media_side_by_side(drawn):
    found, _ = drawn("diamond-ram", "baseline")
    for chart, operation in zip(found, ("seqWrite", "seqRead"), strict=False):
        assert chart.title.startswith("One medium")
        for index, run in enumerate(ReportData([exported("diamond-ram")]).runs):
            rates = [
                d.bytes_per_second / MIB for d in run.benchmark.status.baseline.devices if d.operation == operation
            ]
            assert chart.along(0, f"value{index}")[1:] == near([statistics.median(rates)])


def test_bytes_and_latency_at_the_osds(drawn):
    found, entries = drawn("every-layer", "inside")
    assert [len(chart.legend) for chart in found] == [4, 2]
    for chart, index, label, (entry,) in lines(found, entries):
        work, osds = entry.trials[0].work, entry.trials[0].osd_series
        rows, of, per = {
            "clients wrote": ([work.ops], sum, MIB / entry.row.op_bytes),
            "devices wrote": (osds.written_bytes_per_second, sum, MIB),
            "OSDs received": (osds.rx_bytes_per_second, sum, MIB),
            "OSDs sent": (osds.tx_bytes_per_second, sum, MIB),
            "median OSD": (osds.latency_microseconds, statistics.median, 1000),
            "slowest OSD": (osds.latency_microseconds, max, 1000),
        }[label]
        due = [of(cells) / per for cells in zip(*rows, strict=True) if None not in cells]
        assert chart.along(1, f"marks{index}") == near(due)


def test_a_part_of_the_osds_is_not_drawn_as_all():
    whole = exported("every-layer")
    larger = with_status(whole, cluster=whole.status.cluster.replace(osds=whole.status.cluster.osds + 1))
    assert at_the_osds(ReportData([whole]).entries)
    assert not at_the_osds(ReportData([larger]).entries)


def test_the_time_for_a_file(drawn):
    for chart, index, _, (entry,) in lines(*drawn("every-layer", "files")):
        due = {name: s for name in ("mean", "p99", "max") if (s := getattr(entry.row.files.seconds, name))}
        assert chart.names_along_x(f"marks{index}") == list(due)
        assert chart.along(1, f"marks{index}") == near(list(due.values()))


def test_the_rate_of_one_stream(drawn):
    for chart, index, _, line in lines(*drawn("cern-streams", "streams")):
        assert chart.along(0, f"marks{index}") == near([MIB, 4 * MIB])
        assert chart.along(1, f"marks{index}") == near([entry.row.files.bytes_per_second / MIB for entry in line])


def test_a_line_that_only_lacks_a_condition_is_in_the_legend(drawn):
    found, _ = drawn("cern-streams", "files")
    (writers,) = (chart for chart in found if "writers" in chart.title)
    assert [label.split()[0] for label, _ in writers.legend] == ["(without)", "beside"]


def test_cpu_by_depth(drawn):
    found, entries = drawn("intel-messengers", "cpu")
    figures = dict(
        zip((c.title for c in found), ("user_cores", "system_cores", "cpu_microseconds_per_op"), strict=True)
    )
    for chart, index, _, line in lines(found, entries):
        assert chart.along(0, f"marks{index}") == near([1, 4, 32])
        assert chart.along(1, f"marks{index}") == near([getattr(e.row.usage.osd, figures[chart.title]) for e in line])
