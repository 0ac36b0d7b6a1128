"""The chart of comparisons draws every interval, and says where there is none."""

import re

from cephbench.cli import report
from cephbench.cli.report.charts.facets import RateUnit
from tests.support.reports import exported, with_status


def test_an_interval_that_reaches_zero_runs_off_the_chart():
    campaign = exported("campaign")
    first = campaign.status.comparisons[0].replace(verdict="Inconclusive")
    comparisons = [first.replace(low=0, high=1e6), first.replace(low=None, high=None)]
    page = report.html([with_status(campaign, comparisons=comparisons)])
    chart = re.search(r'<section id="comparisons".*?</figure>', page, re.DOTALL)[0]
    assert re.findall(r'class="((?:spread|beyond)\d)"', chart) == ["spread0", "beyond0", "beyond0"]
    assert chart.count("no interval") == 1


def test_the_spread_of_a_mix_is_not_turned_from_bytes_into_operations():
    mix, plain = (exported(name).status.results[0] for name in ("s3", "pools"))
    assert RateUnit(in_ops=True).spread(mix) == (None, None)
    assert all(RateUnit(in_ops=False).spread(mix))
    assert all(RateUnit(in_ops=True).spread(plain))
