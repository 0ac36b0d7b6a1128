import pytest
import yaml

from cephbench.cli.errors import BadInput
from cephbench.cli.input.documents import MAX_BYTES, load_documents
from cephbench.cli.output.streams import as_yaml


def values(text):
    return [document.value for document in load_documents(text.encode(), "f")]


def test_anchors_merge_and_share_nothing():
    ((first, second),) = values("- &a {k: [1], m: 1}\n- {<<: *a, m: 2}")
    assert (first, second) == ({"k": [1], "m": 1}, {"k": [1], "m": 2})
    assert first["k"] is not second["k"]


def test_a_field_is_found_by_its_line_or_by_that_of_its_parent():
    _, document = load_documents(b"a: 1\n---\n# nothing\n---\nb:\n  c:\n  - 1\n  - d: 2\n", "f")
    assert [document.where(path) for path in ("b.c[1].d", "b.c[0]", "b.c[5].x", "z")] == ["f:8", "f:7", "f:6", "f:5"]


def laughs(width, levels):
    lines = ["a0: &a0 [x]"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, levels)]
    return "\n".join(lines).encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a:\n\tb: 1", "f:2: YAML is indented with spaces"),
        (b"a: 1\nb: [1,\nc: {", r"f:\d: .*from line"),
        (b"a: 1\nb: caf\xe9 x\n", "f:2: .*UTF-8"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2".encode(), "f:1: this line has a no-break space"),
        (b"```yaml\na: 1\n```", "f:1: this is Markdown's fence"),
        (b"a: *b", r"f:1: \*b needs"),
        (b"a: &a [*a]", r"f:1: \*a needs"),
        (b"a: !!python/object/apply:os.getpid []", "f:1: the tag"),
        (b"a: {{ name }}", "f:1: a key must be plain text"),
        (b"<<: 1", "f:1: << takes a mapping"),
        pytest.param(b"[" * 100 + b"]" * 100, "f:1: this is nested more than 64", id="deep"),
        pytest.param(b"[" * 100_000, "f:1: .*nest", id="bottomless"),
        pytest.param(b"#" * (MAX_BYTES + 1), "larger than 1Mi", id="large"),
        pytest.param(laughs(1, 20), "f:10: aliases may go 8 deep", id="aliases-deep"),
        pytest.param(laughs(200, 6), "f:4: aliases .* 1Mi in all", id="aliases-wide"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(data, message):
    with pytest.raises(BadInput, match=message):
        load_documents(data, "f")


@pytest.mark.parametrize(
    ("text", "doubt"),
    [("a: 1\na: 2", "f:2: a comes twice"), ("a: 010", "f:1: 010 is octal for 8"), ("a: 1\n<<: {a: 2}", "f:2: <<")],
)
def test_what_a_person_may_have_meant_otherwise_is_noted(text, doubt):
    (found,) = load_documents(text.encode(), "f")[0].doubts
    assert found.startswith(doubt)


def test_text_that_is_written_stays_text_for_either_reader():
    texts = ["y", "N", "on", "1e3", "0o7", "08", "1_0", "1:30", "2026-01-01", "~", "", "4Mi", "1.5"]
    assert values(as_yaml([texts])) == [texts] == [yaml.safe_load(as_yaml([texts]))]
