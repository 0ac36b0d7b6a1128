"""The panels that say what held a figure back: ceilings, cost and slow OSDs."""

from collections.abc import Iterator

from grafana_foundation_sdk.builders import barchart, table

from cephbench.controller.metrics.series import baseline, results
from cephbench.controller.metrics.series.points import READABLE_POINT_LABELS as POINT
from tools.dashboards.panels import Column, Selection, bars, joined, rows, worded


def hardware_panels(own: Selection) -> Iterator[barchart.Panel | table.Panel]:
    query = joined(worded(own(results.EFFICIENCY, (*POINT, "ceiling"))), "point", POINT)
    about = "Each valid row's rate over the lowest ceiling that the baseline measured, coloured by that ceiling."
    yield bars("Efficiency", about, "percentunit", query, group="point", bar="ceiling", span=24)
    for title, labels, rate, peers in (
        ("Devices", baseline.DEVICE, baseline.DEVICE_THROUGHPUT, baseline.DEVICE_PEERS),
        ("Links", baseline.LINK, baseline.LINK_THROUGHPUT, baseline.LINK_PEERS),
    ):
        columns = [
            Column("throughput", own(rate, labels), "binBps"),
            Column("of peers", own(peers, labels), "percentunit"),
        ]
        yield rows(title, "From spec.baseline, with no Ceph.", labels, columns, 12)


def cause_panels(own: Selection) -> Iterator[table.Panel]:
    cost = [
        column
        for party in ("osd", "client")
        for column in (
            Column(f"{party} user cores", own(results.CORES, POINT, party=party, mode="user")),
            Column(f"{party} system cores", own(results.CORES, POINT, party=party, mode="system")),
            Column(f"{party} CPU for each operation", own(results.CPU_PER_OPERATION, POINT, party=party), "s"),
        )
    ]
    cost += [
        Column("stalled", own(results.STALLS, POINT), "s"),
        Column("last to first", own(results.DECAY, POINT), "percentunit"),
        Column("recovery", own(results.RECOVERY, POINT), "s"),
    ]
    yield rows("Cost and stability", "What the work took, and how even it was.", POINT, cost)
    slow = (*POINT, "osd", "node")
    about = "OSDs far slower than their peers. Empty if there was none."
    yield rows("Slow OSDs", about, slow, [Column("times its peers", own(results.SLOW_OSD, slow))], 12)
    about = "The highest offered load that met latencyTarget."
    yield rows("Capacity", about, POINT, [Column("operations", own(results.CAPACITY, POINT), "ops")], 12)
    sides = [
        Column(f"{direction} {name}", own(results.PART_LATENCY, POINT, direction=direction, statistic=name), "s")
        for direction in ("read", "write")
        for name in ("mean", "p99")
    ]
    yield rows("Mixed loads", "Reads and writes apart.", POINT, sides, 12)
    times = [
        Column(name, own(results.FILE_TIME, POINT, statistic=name), "s") for name in ("mean", "stddev", "p99", "max")
    ]
    yield rows("Time for a file", "Of one CephFS stream.", POINT, times, 12)
