"""The lab version of each study, from one `kubectl apply` to its report."""

import subprocess

import pytest

from tests.support.campaigns import campaign_ended
from tests.support.cli import COMMAND
from tests.support.kubectl import eventually
from tests.support.lab import succeeded
from tests.support.studies import LAB, MAIN_PLOTS, missing_plots, resources

pytestmark = [pytest.mark.only_on("direct"), pytest.mark.thorough]
PATIENCE = 1200


@pytest.mark.parametrize("study", MAIN_PLOTS)
def test_it_runs_to_the_end_and_its_report_has_its_main_plots(lab, tmp_path, study):
    def remove():
        lab.kubectl("delete", "-k", LAB / study, "--ignore-not-found", seconds=PATIENCE)
        eventually(lambda: f"{study}-" not in lab.kubectl("get", "cb,namespaces"), "its builds to go", PATIENCE, 1)

    remove()
    lab.undo.callback(remove)
    lab.kubectl("apply", "-k", LAB / study)
    ended = {
        name: lab.kubectl.finished(name, PATIENCE)
        if resource["kind"] == "CephBenchmark"
        else campaign_ended(lab.kubectl, name, PATIENCE, pause=2)
        for name, resource in resources(LAB / study).items()
    }
    # Before any verdict, so that a failure leaves something to read.
    for name in ended:
        subprocess.run([*COMMAND, "export", name], cwd=tmp_path, check=True)
    subprocess.run([*COMMAND, "report", *ended, "--to", "report.html"], cwd=tmp_path, check=True)
    for resource in ended.values():
        succeeded(resource)
    assert not missing_plots(study, (tmp_path / "report.html").read_text())
