"""Captures every version of the resources, and has kstatus and Argo CD's script judge them."""

import contextlib
import json
import subprocess

import yaml

from tests.support.control_plane import process
from tests.support.specs import ROOT


@contextlib.contextmanager
def capturing(kubectl, plural, file):
    """Yields a function that returns what the API server has sent so far."""
    path = f"/apis/cephbench.io/v1alpha1/namespaces/{kubectl.namespace}/{plural}"
    version = json.loads(kubectl("get", "--raw", path))["metadata"]["resourceVersion"]
    watch = f"{path}?watch=true&resourceVersion={version}"
    with process(file, "kubectl", "--kubeconfig", kubectl.kubeconfig, "get", "--raw", watch):
        yield lambda: [json.loads(line)["object"] for line in file.read_text().split("\n")[:-1]]


def judged(resources, folder):
    """By the script as Argo CD is given it."""
    (kind,) = {resource["kind"] for resource in resources}
    patch = yaml.safe_load((ROOT / "manifests/gitops/argocd-health.yaml").read_text())
    script = folder / f"{kind}.lua"
    script.write_text(patch["data"][f"resource.customizations.health.cephbench.io_{kind}"])
    done = subprocess.run(["gitops-health", script], input=json.dumps(resources), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
