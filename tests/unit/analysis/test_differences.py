"""What a comparison says of a fact that only one of two runs recorded."""

from cephbench.analysis.compare.across_builds import differences, facts_of
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.provenance import Provenance


def differed(ours, theirs):
    return differences(facts_of(ours), facts_of(theirs))


def run(**provenance):
    return BenchmarkStatus(provenance=Provenance(**provenance))


def test_an_option_is_at_its_default_only_in_a_run_that_recorded_options():
    tuned = run(options={"osd": {"a": "1", "b": "2"}})
    assert differed(tuned, run(options={"osd": {"a": "1"}})) == ["option osd/b: 2, against the default"]
    assert differed(run(), tuned)[0] == "option osd/a: none recorded, against 1"


def test_a_tool_has_no_default_whatever_its_name():
    options = {"osd": {"a": "1"}}
    ours, theirs = run(options=options, tools={"option parser": "3"}), run(options=options)
    assert differed(ours, theirs) == ["option parser: 3, against none recorded"]
