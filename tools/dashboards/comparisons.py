"""Comparisons, which a benchmark and a campaign both have."""

from grafana_foundation_sdk.builders import table

from cephbench.controller.metrics.series import verdicts
from cephbench.controller.metrics.series.points import READABLE_POINT_LABELS
from tools.dashboards.panels import Column, Selection, rows


def comparison_table(own: Selection, sides: tuple[str, ...]) -> table.Panel:
    key = (*sides, "reference", "metric", *READABLE_POINT_LABELS)
    return rows(
        "Comparisons",
        "The judged side over the reference. More is better for throughput and operations, and less for the rest.",
        ("verdict", *key),
        [
            Column(None, own(verdicts.VERDICT, (*key, "verdict")) + " == 1"),
            Column("ratio", own(verdicts.RATIO, key)),
            Column("low", own(verdicts.INTERVAL, key, bound="low")),
            Column("high", own(verdicts.INTERVAL, key, bound="high")),
            Column("scaling", own(verdicts.SCALING, key)),
            Column("samples", own(verdicts.SAMPLES, key, side="judged")),
        ],
    )
