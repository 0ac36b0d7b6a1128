"""Only the folders that own a kind of workload may name it. All others ask its kind, its driver or its engine."""

import ast
import re
from typing import get_args

import pytest

from cephbench.api.operations import EngineName
from cephbench.workloads.registry import EXTRA_AGENTS
from tests.support.specs import ROOT

PACKAGE = ROOT / "operator/cephbench"
OWNERS = ("workloads/", "conductor/drivers/", "agent/engines/", "api/", "cli/commands/check.py")
OWNERS += ("cli/cbt/", "cli/fio/", "cli/importing/")
# Where, what may be said there, and why.
EXCEPTIONS = [
    ("librados/", r".*", "It declares the functions of Ceph's own libraries."),
    ("protocol/s3.py", r".*", "The S3 driver and the S3 engine share it, and neither program may import the other."),
    ("", r"s3_gateways|s3_endpoint|S3_KEYS_FILE", "The provisioners start the gateway daemon, and give it keys."),
    (
        "objects/s3_gateways.py|protocol/data.py|provisioners/direct/",
        r"s3",
        "These are the names of those keys' files.",
    ),
    (
        "exports/bucket.py|controller/archive/|cli/(__main__|input/archive).py|plan/settings.py",
        r"^s3$|s3://|^S3Store$",
        "Results are archived in a bucket, which is no workload.",
    ),
    ("plan/options/", r".*", "It lists Ceph's own options, and says why some do nothing."),
    (
        "protocol/findings.py|conductor/(setup/existing|trials/attempt|data/prefill).py",
        r".* .*",
        "Advice names what to use instead.",
    ),
    ("provisioners/rook/limits.py|plan/facts.py", r"^rbd", "The kernel names a device rbd0."),
    ("mapped_images.py", r"^/sys/bus/rbd$", "The engine and the release of a node share the kernel's folder."),
    ("provisioners/rook/storage_class.py", r"^rook-csi-rbd-", "Rook names the Secrets of its driver so."),
    ("controller/metrics/series/", r".* .*", "A metric's help says which rows have it."),
    ("cli/local/processes.py", r"^RBD_$", "Ceph's own environment variables start so."),
    ("conductor/ceph/filesystem.py", r"^cephfs$", "This is Ceph's name for the application of a file system's pools."),
    ("conductor/data/filler.py", r"^native$", "Filler is written by that engine, whatever the run measures."),
    ("agent/system/processes.py", r"^native_id$", "This is Python's name for the kernel's id of a thread."),
]


def words(text):
    """In lower case, each between underscores."""
    return "_" + re.sub("[^a-z0-9]+", "_", re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", text).lower()) + "_"


def names_an_engine(text):
    """Also where the name is written in parts, as in CephFs or rados_bench."""
    names = ("_?".join(name.lower()) for name in (*get_args(EngineName), *EXTRA_AGENTS))
    return re.search(f"_({'|'.join(names)})_", words(text))


def texts(source):
    """Identifiers, imports and string literals. Docstrings and comments are left out."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Constant) and node in docstrings):
            for _, value in ast.iter_fields(node):
                yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))


def mentions():
    for path in sorted(PACKAGE.rglob("*.py")):
        if not (name := str(path.relative_to(PACKAGE))).startswith(OWNERS):
            yield from ((name, text) for text in texts(path.read_text()) if names_an_engine(text))


def excuses(exception, mention):
    return re.match(exception[0], mention[0]) and re.search(exception[1], mention[1])


def test_an_engine_is_named_only_where_it_is_owned():
    found = list(mentions())
    assert [mention for mention in found if not any(excuses(each, mention) for each in EXCEPTIONS)] == []
    assert [each for each in EXCEPTIONS if not any(excuses(each, mention) for mention in found)] == []


@pytest.mark.parametrize(
    "source",
    [
        "if key.engine == 'radosBench': pass",
        "from cephbench.workloads.rbd import HEADERS",
        "point.layer_as(CephFs)",
        "def f(xrootd_slots): pass",
        "workload.s3",
        "f'{x} uses the native engine'",
    ],
)
def test_a_name_is_found_in_any_form(source):
    assert any(map(names_an_engine, texts(source)))
