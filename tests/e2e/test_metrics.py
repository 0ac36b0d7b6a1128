"""A real Prometheus scrapes the lab's operator while a campaign runs."""

import asyncio
import statistics

import pytest

from cephbench.cli.output.live import LiveRates
from cephbench.kube.client import Kube
from tests.support.campaigns import campaign, variants
from tests.support.kubectl import KubectlError, condition, eventually
from tests.support.lab import SYSTEM, brief, succeeded
from tests.support.metrics import (
    assert_benchmark_equals_status,
    assert_campaign_equals_status,
    assert_promtool_passes,
)
from tests.support.monitor import page_of

pytestmark = pytest.mark.only_on("direct")

TEMPLATE = {
    "cluster": {"provisioner": "direct", "osds": {"nodes": 2, "file": {"size": "5Gi"}}},
    "pools": [{"name": "p", "replicated": {"size": 2}}],
    "workloads": [brief(rados={"objectSizes": ["1Mi"]}, clients=[1, 2], concurrency=[2], duration="4s", repetitions=2)],
    "compare": [{"axis": "clients", "reference": 1}],
    "expect": [{"name": "moves", "metric": "bytesPerSecond", "atLeast": 1}],
}
ONE_COPY = {
    "pools": [{"name": "p", "replicated": {"size": 1}}],
    "workloads": [{"name": "w", "duration": "1s", "repetitions": 1}],
}


@pytest.mark.thorough
def test_prometheus_shows_what_status_says_and_feeds_every_panel(lab, scraping):
    kubectl, wait = lab.kubectl, (f"--timeout={lab.patience}s",)
    metrics = ["bytesPerSecond", "latencyMicroseconds.p99", "writeAmplification"]
    lab.undo.callback(kubectl, "delete", "cbc", "watched", "--ignore-not-found", "--cascade=foreground")
    kubectl.apply(campaign("watched", TEMPLATE, variants=variants(two={}, one=ONE_COPY), metrics=metrics, builds=1))
    kubectl("wait", "--for=condition=Finished", "cbc/watched", *wait, seconds=lab.patience + 10)
    # A range query's last step can fall before the newest scrape, so the results have to be in earlier ones too.
    for _ in range(5):
        scraping.at_next_scrape()
    ended, scraped = kubectl.get("cbc", "watched"), scraping.at_next_scrape()
    assert ended["status"]["phase"] == "Succeeded", condition(ended, "Ready")
    builds = kubectl.items("cb", "-l", f"cephbench.io/campaign-uid={ended['metadata']['uid']}")
    (full,) = [build for build in builds if build["metadata"]["labels"]["cephbench.io/variant"] == "two"]

    series, name = scraped.series(), full["metadata"]["name"]
    assert_campaign_equals_status(series, ended)
    assert series.value("benchmark_info", campaign="watched", variant="two", benchmark=name) == 1
    for build in builds:
        assert_benchmark_equals_status(series, build)
    assert_promtool_passes(page_of(scraping.job))
    scraped.assert_alerts_run()
    assert scraped.alerts() == []

    for row in succeeded(full)["results"]:
        own = f'{{benchmark="{name}", clients="{row["clients"]}", stage="window"}}'
        rates = [rate for _, rate in scraped.since_start(f"cephbench_live_bytes_per_second{own}")]
        assert statistics.median(rates) == pytest.approx(row["bytesPerSecond"], rel=0.5)
        in_flight = scraped.since_start(
            f"cephbench_live_operations_per_second{own} * cephbench_live_mean_latency_seconds"
        )
        assert statistics.median(depth for _, depth in in_flight) == pytest.approx(2 * row["clients"], rel=0.25)

    # Whether an OSD lags is up to the machine. The tests of layers and conditions feed the other panels.
    unfed = [f"{figure} by block size" for figure in ("Throughput", "Mean latency", "p99 latency")]
    unfed += ["Efficiency", "Devices", "Links"]
    unfed += [] if any(row.get("slowestOsds") for row in full["status"]["results"]) else ["Slow OSDs"]
    unfed += ["Capacity", "Mixed loads", "Time for a file"]
    for dashboard, variables, empty in (
        ("benchmark", {"benchmark": name}, unfed),
        ("campaign", {"campaign": "watched"}, []),
        ("operator", {}, []),
    ):
        panels = scraped.panels(dashboard, namespace=kubectl.namespace, **variables)
        assert [title for title, answers in panels.items() if not any(answers)] == empty

    kubectl("delete", "cbc", "watched", "--cascade=foreground")

    def are_gone():
        left = scraping.at_next_scrape().series()
        return not left.where(campaign="watched").samples + left.where(benchmark=name).samples

    # The operator hears of a deletion a moment after kubectl does.
    eventually(are_gone, "their series to go", 15)


@pytest.mark.thorough
def test_through_the_proxy_the_command_line_gets_its_live_rate_and_nobody_gets_the_metrics(lab):
    kubectl = lab.kubectl

    async def rate():
        kube = await Kube.connect(kubeconfig=str(kubectl.kubeconfig))
        try:
            return await LiveRates(kube).read(kubectl.namespace, "live")
        finally:
            await kube.close()

    kubectl.apply(lab.manifest("live", workloads=[brief(duration="60s")]))
    kubectl.until_phase("live", "Running", lab.patience)
    assert "op/s" in eventually(lambda: asyncio.run(rate()), "the live rate", pause=1)
    with pytest.raises(KubectlError, match=r"logged in|Unauthorized"):
        kubectl("get", "--raw", f"/api/v1/namespaces/{SYSTEM}/services/https:cephbench-metrics:metrics/proxy/metrics")
