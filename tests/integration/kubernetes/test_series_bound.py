"""Prometheus keeps its alerts when finished resources are left out of a scrape."""

import pytest

from tests.support.campaigns import campaign
from tests.support.control_plane import OperatorProcess
from tests.support.kubectl import eventually
from tests.support.metrics import Series, assert_benchmark_equals_status, assert_promtool_passes, prometheus
from tests.support.specs import benchmark
from tests.support.stand_in import StandIn


@pytest.mark.thorough
def test_the_oldest_are_left_out_and_counted_but_still_alert(cluster, operator, kubectl, tmp_path):
    kubectl.apply(campaign("refused", {"cluster": {"image": "unknown"}}, matrix={"cluster.osds.perNode": [1, 2]}))
    kubectl("wait", "cbc/refused", "--for=jsonpath={.status.phase}=Failed", "--timeout=60s")
    for name in ("older", "newer"):
        kubectl.apply(benchmark(name))
        StandIn(kubectl, name).finish()
        kubectl.finished(name)
    kubectl.apply(benchmark("active", suspend=True))
    kubectl.until_phase("active", "Suspended")
    room = len(Series.parse(eventually(lambda: operator.get("/metrics"), "a scrape")).where(benchmark="newer").samples)

    def omitted(kind):
        return Series.parse(bounded.get("/metrics") or "").value("operator_omitted_resources", kind=kind)

    operator.kill()
    bounded = OperatorProcess(cluster, tmp_path)
    try:
        bounded.start(f"--max-finished-series={room + 1}")
        with prometheus(tmp_path, cluster, bounded.tls_address) as scraping:
            (alert,) = eventually(scraping.firing, "the failed campaign's alert")
            series = scraping.at_next_scrape().series()
        assert (alert["alertname"], alert["campaign"]) == ("CephbenchCampaignFailed", "refused")
        assert {labels["benchmark"] for labels, _ in series.all("benchmark_info")} == {"newer", "active"}
        assert_benchmark_equals_status(series, kubectl.get("cb", "newer"))
        assert_promtool_passes(bounded.get("/metrics"))
        assert (omitted("CephBenchmark"), omitted("CephBenchmarkCampaign")) == (1, 1)

        kubectl("delete", "cb", "newer")
        eventually(lambda: 'benchmark="older"' in bounded.get("/metrics"), "the older one to come back")
    finally:
        bounded.kill()
        operator.start()
