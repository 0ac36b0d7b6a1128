import os
from pathlib import Path

import pytest

from tests.support.kubectl import Kubectl
from tests.support.lab import Lab, tidy_lab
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
    with tidy_lab(kubectl, provisioner) as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def _fresh_start(kubectl, provisioner):
    Lab(kubectl, provisioner).delete_benchmarks()


@pytest.fixture
def scraping(lab, tmp_path):
    """A real Prometheus on the lab's operator."""
    with forwarded(lab.kubectl, tmp_path) as address, prometheus(tmp_path, lab.kubectl, address) as running:
        running.at_next_scrape()
        yield running
