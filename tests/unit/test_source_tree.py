"""The rules of docs/contributing.md on folders and names."""

import ast
import re
from collections import Counter

from cephbench.api.base import grouped
from tests.support.specs import ROOT

PACKAGE = ROOT / "operator/cephbench"
MODULES = sorted(PACKAGE.rglob("*.py"))


def public_types(path):
    for node in ast.parse(path.read_text()).body:
        match node:
            case ast.ClassDef(name=name) if not name.startswith("_"):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name[0].isupper() and not name.isupper():
                if not ast.unparse(value).startswith("TypeVar"):
                    yield name


def test_a_folder_has_at_most_15_modules():
    counts = Counter(str(path.parent.relative_to(PACKAGE)) for path in MODULES if path.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 15} == {}


def test_a_public_type_has_a_name_of_its_own():
    found = [(name, str(path.relative_to(PACKAGE))) for path in MODULES for name in public_types(path)]
    assert ("BenchmarkSpec", "api/spec/benchmark.py") in found
    assert [places for places in grouped(found, lambda each: each[0]).values() if len(places) > 1] == []


def test_the_path_of_a_sample_names_each_of_its_folders_once():
    path = (ROOT / "docs/architecture.md").read_text().partition("## The path of a sample")[2]
    folders = re.findall(r"^\d+\. `([a-z/]+)`", path, re.MULTILINE)
    assert len(set(folders)) == len(folders) > 10
    assert [folder for folder in folders if not (PACKAGE / folder).is_dir()] == []
