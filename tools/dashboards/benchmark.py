"""One benchmark: live, then its results along each axis."""

from grafana_foundation_sdk.builders import barchart, table
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from cephbench.controller.metrics import live
from cephbench.controller.metrics.gauge import Gauge
from cephbench.controller.metrics.series import benchmarks, results, verdicts
from cephbench.controller.metrics.series.points import POINT_LABELS
from cephbench.controller.metrics.series.points import READABLE_POINT_LABELS as POINT
from tools.dashboards.causes import cause_panels, hardware_panels
from tools.dashboards.comparisons import comparison_table
from tools.dashboards.panels import Column, Selection, bars, choice, joined, lines, number, page, rows, word, worded

_own = Selection('namespace="$namespace", benchmark="$benchmark"')
# An axis, and the label that sorts it by number.
_AXES = {"object_size": "object_size_bytes", "block_size": "block_size_bytes", "pool": None, "clients": "clients"}
_LIVE_LEGEND = (
    "{{workload}} {{pool}} {{operation}} {{object_size}} {{block_size}} {{clients}}x{{concurrency}} {{stage}}"
)


def _along(axis: str, title: str, unit: str, gauge: Gauge, **equal: str) -> barchart.Panel:
    query, order = _own(gauge, POINT_LABELS, **equal).replace("{", f'{{{axis}!="", ', 1), _AXES[axis]
    query = worded(joined(query, "order", [order]) if order else query)
    return bars(
        f"{title} by {axis.replace('_', ' ')}",
        "A bar for each valid row. Bars of one colour differ only in this axis; nothing is averaged.",
        unit,
        joined(query, "rest", [label for label in POINT if label != axis]),
        group=axis,
        bar="rest",
        order=order and "order",
    )


def _results() -> table.Panel:
    latencies = ("mean", "p50", "p99", "p999", "max")
    return rows(
        "Results",
        "A void row has valid 0 and no figures. A dash is a figure that was not measured.",
        POINT,
        [
            Column("valid", _own(results.VALID, POINT)),
            Column("trials", _own(results.TRIALS, POINT)),
            Column("throughput", _own(results.THROUGHPUT, POINT), "binBps"),
            Column("low", _own(results.SPREAD, POINT, bound="low"), "binBps"),
            Column("high", _own(results.SPREAD, POINT, bound="high"), "binBps"),
            Column("confidence", _own(results.CONFIDENCE, POINT), "percentunit"),
            Column("operations", _own(results.OPERATIONS, POINT), "ops"),
            *(Column(name, _own(results.LATENCY, POINT, statistic=name), "s") for name in latencies),
            Column("write amplification", _own(results.AMPLIFICATION, POINT)),
            Column("stored ratio", _own(results.STORED, POINT)),
            Column("errors", _own(results.ERRORS, POINT)),
        ],
    )


def _expectations() -> table.Panel:
    rule = ("expectation",)
    columns = {"met": verdicts.MET, "matched": verdicts.MATCHED, "failed": verdicts.FAILED}
    return rows("Expectations", "From spec.expect.", rule, [Column(t, _own(g, rule)) for t, g in columns.items()], 12)


def _findings() -> barchart.Panel:
    query = f"count by (finding) ({_own(results.FINDING, (*POINT, 'finding'))})"
    about = "How many rows carry each finding. Empty if no figure is in doubt."
    return bars("Findings", about, "none", joined(query, "rows", ["finding"]), group="finding", bar="rows", span=12)


def build() -> Dashboard:
    cluster = _own(benchmarks.INFO, ("provisioner", "ceph_version", "object_store"))
    board = (
        page("benchmark", "One CephBenchmark.", "1h", "10s")
        .with_variable(choice("namespace", benchmarks.INFO.name))
        .with_variable(choice("benchmark", f'{benchmarks.INFO.name}{{namespace="$namespace"}}'))
        .with_panel(word("Phase", "", _own(benchmarks.PHASE, ["phase"]) + " == 1", "{{phase}}"))
        .with_panel(word("Cluster", "", cluster, "{{provisioner}} {{ceph_version}} {{object_store}}", span=8))
        .with_panel(number("Trials done", "", f"{_own(benchmarks.DONE)} / {_own(benchmarks.PLANNED)}", "percentunit"))
        .with_panel(number("Provisioning took", "", _own(benchmarks.STAGE, stage="provision"), "s"))
        .with_panel(
            number("Void rows", "They are left out of the charts.", f"sum(1 - {_own(results.VALID, POINT)})"),
        )
        .with_row(Row("Live"))
    )
    about = "The last two seconds before each scrape, and only if every client has reported them. Not a result."
    for title, unit, gauge in (
        ("Live throughput", "binBps", live.THROUGHPUT),
        ("Live operations", "ops", live.OPERATIONS),
        ("Live mean latency", "s", live.LATENCY),
    ):
        board.with_panel(lines(title, about, unit, {_LIVE_LEGEND: _own(gauge, (*POINT, "stage"))}))
    board.with_row(Row("Results"))
    for axis in _AXES:
        board.with_panel(_along(axis, "Throughput", "binBps", results.THROUGHPUT))
        board.with_panel(_along(axis, "Mean latency", "s", results.LATENCY, statistic="mean"))
        board.with_panel(_along(axis, "p99 latency", "s", results.LATENCY, statistic="p99"))
    board.with_panel(_results())
    for title, panels in (("Hardware", hardware_panels(_own)), ("Causes", cause_panels(_own))):
        board.with_row(Row(title))
        for panel in panels:
            board.with_panel(panel)
    board.with_row(Row("Verdicts")).with_panel(comparison_table(_own, ("axis",)))
    return board.with_panel(_expectations()).with_panel(_findings())
