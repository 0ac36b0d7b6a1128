"""The table of experiments in docs/studies says only what the manifests bear out."""

import json
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from cephbench.api.spec.volume_profiles import with_profile
from tests.support.specs import ROOT
from tests.support.studies import LAB, PUBLISHED, resources, specs

PAGE = (ROOT / "docs/studies/README.md").read_text()
EXPERIMENTS = {"julia": 14, "ornl": 13, "intel": 6, "cern": 14, "diamond": 6}
RUN, SUBSTITUTE, HARDWARE, NOT_COVERED = STATES = ("Run", "Substitute", "Hardware", "Not covered")


@dataclass(frozen=True)
class Row:
    number: str
    question: str
    where: str
    state: str
    note: str

    @property
    def study(self):
        return next(study for study in EXPERIMENTS if study[0].upper() == self.number[0])


ROWS = [Row(*map(str.strip, line.split("|")[1:-1])) for line in re.findall(r"^\| [A-Z]\d+ \|.*", PAGE, re.MULTILINE)]
EXPRESSIBLE = [pytest.param(row, id=row.number) for row in ROWS if row.state != NOT_COVERED]


def at(value, path):
    """A list of named items is entered by name."""
    for step in path.split("."):
        if isinstance(value, list):
            value = {item["name"]: item for item in value}
        value = (value or {}).get(step)
    return value


def values(resource, path):
    """All that the field is in any build. One that leaves it out counts as None."""
    found = (at(spec, path) for spec in specs(resource))
    return {json.dumps(item) for value in found for item in (value if isinstance(value, list) else [value])}


def test_it_lists_all_53_and_at_least_52_are_expressible():
    numbers = [f"{study[0].upper()}{n + 1}" for study, count in EXPERIMENTS.items() for n in range(count)]
    assert [row.number for row in ROWS] == numbers
    assert len(numbers) == 53
    assert len(EXPRESSIBLE) >= 52


def test_its_counts_are_those_of_its_rows():
    said = re.findall(rf"^\| ({'|'.join(STATES)}) \| (\d+) \|", PAGE, re.MULTILINE)
    assert {state: int(count) for state, count in said} == Counter(row.state for row in ROWS)


def test_every_row_but_a_plain_run_names_its_substitute_or_its_need():
    assert not [row.number for row in ROWS if row.state != RUN and not row.note]


@pytest.mark.parametrize("row", EXPRESSIBLE)
def test_a_row_points_at_fields_that_exist_and_that_the_lab_keeps_if_it_ran(row):
    name, *paths = re.findall("`([^`]+)`", row.where)
    assert paths
    for path in paths:
        published = values(resources(PUBLISHED / row.study)[name], path)
        assert published - {"null"}, path
        if row.state in (RUN, SUBSTITUTE):
            small = values(resources(LAB / row.study)[name], path)
            assert small - {"null"}, path
            assert row.state == SUBSTITUTE or len(small) >= min(len(published), 2), f"the lab does not vary {path}"


@pytest.mark.parametrize("study", EXPERIMENTS)
def test_every_resource_serves_an_experiment_and_is_on_its_studys_page(study):
    named = {re.findall("`([^`]+)`", row.where)[0] for row in ROWS if row.study == study and row.where}
    assert named == set(resources(PUBLISHED / study))
    page = (ROOT / f"docs/studies/{study}.md").read_text()
    assert all(f"`{name}`" in page for name in named)


@pytest.mark.parametrize("study", EXPERIMENTS)
def test_the_lab_runs_the_published_workloads_and_no_others(study):
    def loads(resource):
        return {
            (workload["name"], layer, operation)
            for spec in specs(resource)
            for workload in spec.get("workloads", ())
            for layer in workload.keys() & {"rados", "rbd", "cephfs", "s3"}
            for operation in with_profile(workload)[layer]["operations"]
        }

    for name, small in resources(LAB / study).items():
        assert loads(small) <= loads(resources(PUBLISHED / study)[name])
