"""The operator: what it has to do, and how it fares."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from cephbench.controller.metrics.gauge import Gauge
from cephbench.controller.metrics.series import benchmarks, campaigns, claims
from tools.dashboards.panels import Column, lines, number, page, rows, word

_BENCHMARK = ("namespace", "benchmark")
_RATE = "[$__rate_interval]"


def _each(gauge: Gauge, *labels: str, matchers: str = "") -> str:
    return f"max by ({', '.join(labels)}) ({gauge.name}{matchers})"


def _ours(query: str) -> str:
    """Every exporter has the process metrics."""
    return f"max({query} and on (job, instance) cephbench_operator_info)"


def build() -> Dashboard:
    phases = _each(benchmarks.PHASE, *_BENCHMARK, "phase")
    stages = [
        Column(stage, _each(benchmarks.STAGE, *_BENCHMARK, matchers=f'{{stage="{stage}"}}'), "s")
        for stage in ("provision", "run", "measuring", "teardown")
    ]
    queued = _each(benchmarks.PHASE, *_BENCHMARK, matchers='{phase="Queued"}')
    # With no claim there is no series, and so none unwiped; but only a running operator can say so.
    unwiped = f"sum({_each(claims.UNWIPED, *_BENCHMARK)}) or 0 * max(cephbench_operator_info)"
    omitted = "sum(max by (kind) (cephbench_operator_omitted_resources))"
    passes = f"sum by (kind, result) (rate(cephbench_operator_passes_total{_RATE}))"
    buckets = f"sum by (kind, le) (rate(cephbench_operator_pass_seconds_bucket{_RATE}))"
    return (
        page("operator", "The operator, and all benchmarks and campaigns.", "6h", "30s")
        .with_panel(word("Release", "", "max by (version) (cephbench_operator_info)", "{{version}}", span=4))
        .with_panel(number("Up for", "", f"time() - {_ours('process_start_time_seconds')}", "s", span=4))
        .with_panel(number("Queued", "Benchmarks that wait for their nodes.", f"sum({queued})", span=4))
        .with_panel(number("Left out", "Finished runs past maxFinishedSeries, which no panel shows.", omitted, span=6))
        .with_panel(number("Unwiped devices", "Past their teardown's deadline.", unwiped, span=6))
        .with_row(Row("Work"))
        .with_panel(lines("Benchmarks", "", "none", {"{{phase}}": f"sum by (phase) ({phases})"}, span=12))
        .with_panel(
            lines(
                "Campaigns",
                "",
                "none",
                {"{{phase}}": f"sum by (phase) ({_each(campaigns.PHASE, 'namespace', 'campaign', 'phase')})"},
                span=12,
            )
        )
        .with_panel(
            rows(
                "Where the time went",
                "measuring is the part of run that was spent on warm-ups and windows.",
                (*_BENCHMARK, "phase"),
                [Column(None, f"{phases} == 1"), Column("trials", _each(benchmarks.DONE, *_BENCHMARK)), *stages],
            )
        )
        .with_row(Row("Health"))
        .with_panel(lines("Passes", "A conflict is harmless.", "ops", {"{{kind}} {{result}}": passes}))
        .with_panel(lines("Time for a pass, p99", "", "s", {"{{kind}}": f"histogram_quantile(0.99, {buckets})"}))
        .with_panel(lines("Work queue", "", "none", {"{{kind}}": "max by (kind) (cephbench_operator_queue_depth)"}))
        .with_panel(lines("Memory", "", "bytes", {"resident": _ours("process_resident_memory_bytes")}, span=12))
        .with_panel(lines("CPU", "", "none", {"cores": _ours(f"rate(process_cpu_seconds_total{_RATE})")}, span=12))
    )
