"""Outside provisioners/ and api/, code asks the run's provisioner or `builds_cluster`, and never which one it is."""

import ast
from typing import get_args

import pytest

from cephbench.api.spec.cluster import ProvisionerName
from cephbench.provisioners.resolve import PROVISIONERS
from tests.support.specs import ROOT

PACKAGE = ROOT / "operator/cephbench"
NAMES = {"auto", *get_args(ProvisionerName)}
CLASSES = {each.__name__ for each in PROVISIONERS.values()}


def operands(node):
    """The expressions that a node compares, or takes for true or false."""
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.If() | ast.IfExp() | ast.While() | ast.Assert():
            return [node.test]
        case ast.BoolOp(op=ast.And()):
            return node.values
        case ast.UnaryOp(op=ast.Not()):
            return [node.operand]
        case ast.comprehension():
            return node.ifs
        case ast.MatchValue():
            return [node.value]
    return []


def tells_which(node):
    match node:
        case ast.Constant(value=value):
            return value in NAMES
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts) | ast.BoolOp(values=parts):
            return any(map(tells_which, parts))
        case ast.NamedExpr(value=value):
            return tells_which(value)
        # That there is a Rook in the Kubernetes cluster says nothing of a run.
        case ast.Attribute(attr="existing" | "rook", value=owner):
            return ast.unparse(owner) != "facts"
    return False


def branches(source):
    nodes = list(ast.walk(ast.parse(source)))
    found = [each for node in nodes for each in operands(node) if tells_which(each)]
    return sorted({node.lineno for node in (*found, *(n for n in nodes if getattr(n, "id", None) in CLASSES))})


@pytest.mark.parametrize(
    "source",
    [
        "x = plan.provisioner == 'rook'",
        "x = name in ('direct', other)",
        "x = 1 if state.plan.existing else 2",
        "x = not spec.cluster.existing",
        "x = plan.rook and other",
        "if other or (found := plan.existing): pass",
        "x = isinstance(provisioner, RookProvisioner)",
    ],
)
def test_each_form_of_a_branch_is_seen(source):
    assert branches(source) == [1]


def test_no_code_outside_tells_the_provisioners_apart():
    outside = [p for p in PACKAGE.rglob("*.py") if p.relative_to(PACKAGE).parts[0] not in ("provisioners", "api")]
    assert len(outside) > 100
    assert [f"{path.relative_to(PACKAGE)}:{line}" for path in outside for line in branches(path.read_text())] == []


def test_every_name_has_its_provisioner():
    assert set(PROVISIONERS) == set(get_args(ProvisionerName))
