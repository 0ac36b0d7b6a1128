import os
import subprocess
from pathlib import Path

import pytest

from tests.support.kubectl import Kubectl
from tests.support.lab import Lab
from tests.support.metrics import prometheus
from tests.support.monitor import forwarded


def pytest_addoption(parser):
    parser.addoption("--provisioner", choices=("direct", "rook"), default="direct")


def pytest_collection_modifyitems(config, items):
    """A test marked only_on one provisioner is not part of the other's suite."""
    provisioner = config.getoption("--provisioner")
    items[:] = [item for item in items if all(provisioner in mark.args for mark in item.iter_markers("only_on"))]


@pytest.fixture(scope="session")
def provisioner(request):
    return request.config.getoption("--provisioner")


@pytest.fixture(scope="session")
def kubectl():
    return Kubectl(Path(os.environ["KUBECONFIG"]))


@pytest.fixture
def lab(kubectl, provisioner):
    """After each test, its benchmarks are deleted and nothing of them may be left."""
    running = Lab(kubectl, provisioner)
    try:
        yield running
        running.delete_benchmarks()
        running.assert_nothing_left()
    finally:
        running.undo.close()


@pytest.fixture(scope="session", autouse=True)
def _fresh_start(kubectl):
    subprocess.run(["kubectl", "delete", "cb", "-l", "cephbench.io/e2e", "--timeout=5m"], check=True)


@pytest.fixture
def scraping(lab, tmp_path):
    """A real Prometheus on the lab's operator."""
    with forwarded(lab.kubectl, tmp_path) as address, prometheus(tmp_path, lab.kubectl, address) as running:
        running.at_next_scrape()
        yield running
