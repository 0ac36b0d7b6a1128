"""The chart's ServiceMonitor, as the Prometheus Operator would carry it out."""

import base64
import contextlib
import json
import subprocess

import yaml

from tests.support.control_plane import SYSTEM, fetch, free_port, process
from tests.support.kubectl import eventually
from tests.support.specs import ROOT


def _rendered(template):
    command = ["helm", "template", "cephbench", ROOT / "charts/cephbench", "-n", SYSTEM, "--kube-version", "1.34.0"]
    command += ["--set=metrics.serviceMonitor.enabled=true", f"--show-only=templates/{template}.yaml"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {found["kind"]: found for found in yaml.safe_load_all(text) if found}


@contextlib.contextmanager
def scrape_job(kubectl, target):
    """Makes what the chart adds with the ServiceMonitor, and yields Prometheus's job. No field is passed over."""
    added = [found for kind, found in _rendered("metrics-reader").items() if kind != "ClusterRole"]
    listed, own = json.dumps({"apiVersion": "v1", "kind": "List", "items": added}), ("-n", SYSTEM)
    # In Helm's order: Kubernetes deletes a token's Secret if its account is not there.
    for found in sorted(added, key=lambda found: found["kind"] != "ServiceAccount"):
        kubectl(*own, "apply", "-f", "-", stdin=json.dumps(found))
    try:
        (endpoint,) = _rendered("metrics")["ServiceMonitor"]["spec"]["endpoints"]
        assert endpoint.keys() == {"port", "interval", "scheme", "tlsConfig", "authorization", "honorLabels"}
        assert endpoint["tlsConfig"].keys() == {"insecureSkipVerify"}
        secret = endpoint["authorization"]["credentials"]
        data = eventually(lambda: kubectl.get(*own, "secret", secret["name"]).get("data"), "the reader's token")
        yield {
            "job_name": "cephbench",
            "scheme": endpoint["scheme"],
            "tls_config": {"insecure_skip_verify": endpoint["tlsConfig"]["insecureSkipVerify"]},
            "authorization": {"credentials": base64.b64decode(data[secret["key"]]).decode()},
            "honor_labels": endpoint["honorLabels"],
            "static_configs": [{"targets": [target], "labels": {"namespace": SYSTEM}}],
        }
    finally:
        kubectl(*own, "delete", "--ignore-not-found", "-f", "-", stdin=listed)


def page_of(job):
    """What a scrape gets."""

    def answered():
        status, body = fetch(f"{job['scheme']}://{target}/metrics", job["authorization"]["credentials"])
        return status == 200 and body.decode()

    (target,) = job["static_configs"][0]["targets"]
    return eventually(answered, "the metrics")


@contextlib.contextmanager
def forwarded(kubectl, folder):
    """Yields an address on loopback for the metrics of an operator that runs in a pod."""
    port = free_port()
    forward = ("-n", SYSTEM, "port-forward", "--address", "127.0.0.1", "service/cephbench-metrics", f"{port}:metrics")
    with process(folder / "forward.log", "kubectl", "--kubeconfig", kubectl.kubeconfig, *forward):
        eventually(lambda: f":{port}" in (folder / "forward.log").read_text(), "the forwarded port")
        yield f"127.0.0.1:{port}"
