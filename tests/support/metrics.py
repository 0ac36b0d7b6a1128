"""A real Prometheus on loopback, the queries that the chart ships, and what status says that the series must be."""

import contextlib
import json
import subprocess
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass, replace
from datetime import datetime
from string import Template

import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic.alias_generators import to_camel

from cephbench.api.status.results import PointKey
from tests.support.control_plane import free_port, process
from tests.support.kubectl import eventually
from tests.support.monitor import scrape_job
from tests.support.specs import ROOT

FILES = ROOT / "charts/cephbench/files"
_AXES = {to_camel(name): name for name in PointKey.model_fields}


def assert_promtool_passes(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Series:
    """The samples of one scrape, or of one moment in Prometheus."""

    def __init__(self, samples):
        self.samples = list(samples)
        identities = {(name, frozenset(labels.items())) for name, labels, _ in self.samples}
        assert len(identities) == len(self.samples), "a series comes twice"

    @classmethod
    def parse(cls, text):
        return cls(sample[:3] for family in text_string_to_metric_families(text) for sample in family.samples)

    def where(self, **labels):
        return Series(sample for sample in self.samples if labels.items() <= sample[1].items())

    def all(self, name):
        return [(labels, value) for own, labels, value in self.samples if own == f"cephbench_{name}"]

    def value(self, name, **labels):
        """None if there is no such series."""
        found = self.where(**labels).all(name)
        assert len(found) <= 1, found
        return found[0][1] if found else None


def _at_point(series, point):
    wanted = {label: str(point[axis]) if axis in point else None for axis, label in _AXES.items()}
    return Series(each for each in series.samples if all(each[1].get(label) == text for label, text in wanted.items()))


def _seconds(microseconds):
    return None if microseconds is None else microseconds / 1e6


def _timestamp(text):
    return text and datetime.fromisoformat(text).timestamp()


def _assert_row(own, row):
    assert own.value("result_valid") == row["valid"]
    assert (own.value("result_trials"), own.value("result_errors")) == (row["trials"], row["errors"])
    assert {labels["finding"] for labels, _ in own.all("result_finding")} == set(row.get("findings", ()))
    shown = row if row["valid"] else {}
    assert own.value("result_bytes_per_second") == shown.get("bytesPerSecond")
    assert own.value("result_operations_per_second") == shown.get("opsPerSecond")
    assert own.value("result_write_amplification_ratio") == shown.get("writeAmplification")
    assert own.value("result_stored_ratio") == shown.get("storedRatio")
    assert own.value("result_spread_confidence_ratio") == shown.get("spread", {}).get("confidence")
    for bound in ("low", "high"):
        assert own.value("result_spread_bytes_per_second", bound=bound) == shown.get("spread", {}).get(bound)
    for statistic in ("mean", "p50", "p99", "p999", "max"):
        expected = _seconds(shown.get("latencyMicroseconds", {}).get(statistic))
        assert own.value("result_latency_seconds", statistic=statistic) == expected
        for direction in ("read", "write"):
            expected = _seconds(shown.get(direction, {}).get("latencyMicroseconds", {}).get(statistic))
            assert own.value("result_mixed_latency_seconds", direction=direction, statistic=statistic) == expected
    assert own.value("result_efficiency_ratio") == shown.get("efficiency", {}).get("ratio")
    assert own.value("result_file_seconds", statistic="mean") == shown.get("files", {}).get("seconds", {}).get("mean")
    assert own.value("result_stall_seconds") == shown.get("stability", {}).get("stallSeconds")
    assert own.value("result_recovery_seconds") == shown.get("harm", {}).get("recoverySeconds")
    for party in ("osd", "client"):
        expected = _seconds(shown.get("usage", {}).get(party, {}).get("cpuMicrosecondsPerOp"))
        assert own.value("result_cpu_per_operation_seconds", party=party) == expected
    slow = {labels["osd"]: ratio for labels, ratio in own.all("result_slow_osd_ratio")}
    assert slow == {str(osd["id"]): osd["ratioToPeers"] for osd in shown.get("slowestOsds", ())}


def _assert_comparisons(series, comparisons):
    assert len(series.all("comparison_verdict")) == 4 * len(comparisons)
    for comparison in comparisons:
        metric, gauge, convert = {
            "bytesPerSecond": ("throughput", "bytes_per_second", lambda value: value),
            "opsPerSecond": ("operations", "operations_per_second", lambda value: value),
            "writeAmplification": ("write_amplification", "write_amplification_ratio", lambda value: value),
        }.get(comparison["metric"], (f"latency_{comparison['metric'].partition('.')[2]}", "latency_seconds", _seconds))
        sides = {key: comparison[key] for key in ("variant", "axis", "against", "reference") if key in comparison}
        own = _at_point(series, comparison["point"]).where(metric=metric, **sides)
        assert [labels["verdict"] for labels, on in own.all("comparison_verdict") if on] == [comparison["verdict"]]
        assert own.value("comparison_ratio") == comparison.get("ratio")
        assert own.value("comparison_scaling_ratio") == comparison.get("scaling")
        for bound in ("low", "high"):
            assert own.value("comparison_interval_ratio", bound=bound) == comparison.get(bound)
        assert own.value(f"comparison_{gauge}", side="judged") == convert(comparison.get("value"))
        assert own.value(f"comparison_{gauge}", side="reference") == convert(comparison.get("referenceValue"))


def assert_benchmark_equals_status(series, benchmark):
    status, metadata = benchmark["status"], benchmark["metadata"]
    own = series.where(namespace=metadata["namespace"], benchmark=metadata["name"])
    assert [labels["phase"] for labels, on in own.all("benchmark_phase") if on] == [status["phase"]]
    assert own.value("benchmark_done_trials") == status["progress"]["done"]
    assert own.value("benchmark_planned_trials") == status["progress"]["total"]
    assert own.value("benchmark_finished_timestamp_seconds") == _timestamp(status.get("finishedAt"))
    for stage in ("provision", "run", "measuring", "teardown"):
        assert own.value("benchmark_stage_seconds", stage=stage) == status["timings"].get(f"{stage}Seconds")
    assert len(own.all("result_valid")) == len(status["results"]) > 0
    for row in status["results"]:
        _assert_row(_at_point(own, row), row)
    _assert_comparisons(own, status.get("comparisons", ()))
    met = {labels["expectation"]: value for labels, value in own.all("expectation_met")}
    assert met == {rule["name"]: rule["met"] for rule in status.get("expectations", ())}


def assert_campaign_equals_status(series, campaign):
    status, metadata = campaign["status"], campaign["metadata"]
    own = series.where(namespace=metadata["namespace"], campaign=metadata["name"])
    assert [labels["phase"] for labels, on in own.all("campaign_phase") if on] == [status["phase"]]
    assert own.value("campaign_done_builds") == status["progress"]["done"]
    assert status["comparisons"]
    _assert_comparisons(own, status["comparisons"])
    for past in status["rounds"]:
        counts = own.where(round=str(past["number"])).all("round_comparisons")
        assert {labels["verdict"]: n for labels, n in counts if n} == {v: n for v, n in past["verdicts"].items() if n}


def dashboards():
    return {path.stem.removeprefix("cephbench-"): json.loads(path.read_text()) for path in FILES.glob("dashboards/*")}


def alert_rules():
    return [rule for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]


@dataclass(frozen=True)
class Prometheus:
    url: str
    started_at: float
    # The moment that instant queries ask about; by default the present.
    moment: float | None = None
    job: dict | None = None

    def api(self, path, **parameters):
        query = urllib.parse.urlencode(parameters)
        with urllib.request.urlopen(f"{self.url}/api/v1/{path}?{query}", timeout=30) as response:
            answer = json.load(response)
        assert not answer.get("warnings"), answer
        return answer["data"]

    def now(self, query):
        found = self.api("query", query=query, time=self.moment or time.time())["result"]
        return [(own["metric"], float(own["value"][1])) for own in found]

    def since_start(self, query):
        # Without the further second, the last step could come before the newest scrape.
        found = self.api("query_range", query=query, start=self.started_at, end=time.time() + 1, step=1)["result"]
        return [(own["metric"], float(value)) for own in found for _, value in own["values"] if value != "NaN"]

    def series(self):
        return Series((labels["__name__"], labels, value) for labels, value in self.now('{__name__=~"cephbench_.+"}'))

    def at_next_scrape(self):
        """Held at a good one, since on a busy machine a later one may time out."""
        query = f"timestamp(up) > {time.time()} and up == 1"
        ((_, moment),) = eventually(lambda: replace(self, moment=None).now(query), "a scrape")
        return replace(self, moment=moment)

    def panels(self, name, **variables):
        """Title → the samples of each query, asked as Grafana would ask it."""

        def filled(query):
            return Template(query).safe_substitute(variables, __rate_interval="20s")

        dashboard = dashboards()[name]
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                selector, _, label = filled(variable["query"]).removeprefix("label_values(")[:-1].rpartition(", ")
                assert variables[variable["name"]] in self.api(f"label/{label}/values", **{"match[]": selector})
        answers = {}
        for panel in (panel for panel in dashboard["panels"] if panel["type"] != "row"):
            assert panel["title"] not in answers
            answers[panel["title"]] = [
                (self.now if target.get("instant") else self.since_start)(filled(target["expr"]))
                for target in panel["targets"]
            ]
            _assert_nothing_is_hidden(panel, answers[panel["title"]])
        return answers

    def assert_alerts_run(self):
        for rule in alert_rules():
            self.now(rule["expr"])

        def evaluated():
            rules = [rule for group in self.api("rules")["groups"] for rule in group["rules"]]
            return [rule["name"] for rule in rules if rule["health"] == "ok"] == [r["alert"] for r in alert_rules()]

        eventually(evaluated, "every rule to be evaluated")

    def alerts(self):
        """Those that are due at this moment, and fire if that lasts.

        Prometheus's own list is of its last evaluation, which may be older, or follow a scrape that timed out.
        """
        return [labels | {"alertname": rule["alert"]} for rule in alert_rules() for labels, _ in self.now(rule["expr"])]

    def firing(self):
        return [alert["labels"] for alert in self.api("alerts")["alerts"] if alert["state"] == "firing"]


def _assert_nothing_is_hidden(panel, answers):
    """Grafana would show only one of two samples that fall on the same bar."""
    for step in panel.get("transformations", ()):
        if step["id"] == "groupingToMatrix":
            places = [(own[step["options"]["rowField"]], own[step["options"]["columnField"]]) for own, _ in answers[0]]
            assert len(set(places)) == len(places), panel["title"]


@contextlib.contextmanager
def prometheus(folder, kubectl, target, every="1s"):
    """Scrapes `target` as the chart's ServiceMonitor would, but more often."""
    with scrape_job(kubectl, target) as job, _running(folder, job, every) as running:
        yield running


@contextlib.contextmanager
def _running(folder, job, every):
    timing = dict.fromkeys(("scrape_interval", "scrape_timeout", "evaluation_interval"), every)
    config = {"global": timing, "rule_files": [str(FILES / "alerts.yaml")], "scrape_configs": [job]}
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/data"]
    with process(folder / "prometheus.log", "prometheus", *flags, f"--web.listen-address={address}"):
        running = Prometheus(f"http://{address}", time.time(), job=job)

        def answers():
            with contextlib.suppress(OSError):
                return running.api("status/buildinfo")

        eventually(answers, f"Prometheus; see {folder}/prometheus.log")
        yield running


def assert_scraped(scraping, ended, *titles):
    """The series equal status, and these panels of the benchmark's dashboard have something to show."""
    scraping.at_next_scrape()
    scraped, metadata = scraping.at_next_scrape(), ended["metadata"]
    assert_benchmark_equals_status(scraped.series(), ended)
    panels = scraped.panels("benchmark", namespace=metadata["namespace"], benchmark=metadata["name"])
    assert [title for title in titles if not any(panels[title])] == []
