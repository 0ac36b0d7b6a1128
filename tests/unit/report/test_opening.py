"""A report opens with the answer to what its manifest asks."""

import re
from dataclasses import replace
from datetime import timedelta
from statistics import geometric_mean

import pytest
import yaml

from cephbench.analysis.compare.expectations import judge
from cephbench.api.axes import AXES
from cephbench.api.status.volume_life import StepTimes
from cephbench.api.words.figures import change, measure
from cephbench.cli import report
from cephbench.cli.commands.results import show
from cephbench.cli.report import words
from cephbench.cli.report.data import ReportData
from cephbench.cli.report.opening import answers
from cephbench.cli.report.sides import ReportComparisons
from cephbench.exports.loaded import subject_of
from tests.support.campaigns import campaign_spec, variants
from tests.support.cli import unwrapped
from tests.support.reports import (
    as_gate,
    bisected,
    exported,
    on_classes,
    ranked,
    regressed,
    searched,
    three_layers,
    with_postgres,
    with_status,
    with_void,
)
from tests.support.searches import SHARDS
from tests.support.steered import play


def opening(*subjects):
    data = ReportData(subjects)
    (answer,) = answers(data, ReportComparisons(data))
    return answer


def choices(answer):
    """The table's first load, by choice and column."""
    rows = next(iter(answer.choices.groups.values()))
    return {row[0].text: dict(zip(answer.choices.columns, row, strict=True)) for row in rows}


def texts(row, *columns):
    return [row[name].text for name in columns]


def test_copies_or_coding_has_the_price_and_the_gain():
    answer = opening(exported("pools"))
    assert answer.headline == (
        "For RBD random writes of 4 KiB (depth 8), coded is 51% slower than copies (95% interval: 13% to 72% slower);"
        " coded leaves 67% of the disk space usable, and copies 33%."
    )
    table, columns = choices(answer), ("usable", "survives losing", "rate", "p99", "OSD CPU/op")
    assert texts(table["copies"], *columns) == ["33%", "2 hosts", "454 op/s", "57.9 ms", "1,251 \N{MICRO SIGN}s"]
    assert texts(table["coded"], *columns) == ["67%", "1 host", "223 op/s", "93.8 ms", "2,757 \N{MICRO SIGN}s"]
    assert (table["coded"]["rate"].note, table["coded"]["rate"].tone) == ("51% slower", "bad")
    large = answer.choices.groups["RBD sequential writes of 1 MiB (depth 4)"][1][3]
    assert (large.text, large.note, large.tone) == ("85.0 MiB/s", "13% slower, not proven", "")


def test_two_pools_are_compared_though_no_rule_asks():
    asked = exported("pools")
    unasked = replace(with_status(asked, comparisons=None), spec=asked.spec.replace(compare=None))
    assert opening(unasked).headline == opening(asked).headline
    assert "777" not in report.markdown([with_void(unasked, 0)]).partition("### Results")[0]
    # Whoever looks at a run under way could stop it when a verdict pleases them.
    assert "reached" in opening(with_status(unasked, judged=None)).headline


def test_a_gain_at_one_load_is_said_beside_the_loss_at_another():
    pools = exported("pools")
    loss, other = pools.status.comparisons
    gain = other.replace(ratio=1.3, low=1.2, high=1.4, verdict="Better")
    answer = opening(with_status(pools, comparisons=[gain, loss]))
    assert "51% slower" in answer.headline
    assert answer.support[0] == (
        "But for RBD sequential writes of 1 MiB (depth 4), coded is 30% faster than copies"
        " (95% interval: 20% to 40% faster)."
    )


def test_compression_has_its_cost_and_what_it_saves():
    answer = opening(exported("compression"))
    assert "lz4 measured 17% slower than plain" in answer.headline
    assert answer.headline.endswith(
        "lz4 stores test data that was made 50% compressible in 56% of its size, and plain in 100%."
    )
    assert choices(answer)["lz4"]["stored/written"].text == "0.562"
    assert "33% of the disk space is usable, and the data survives losing 2 hosts" in answer.choices.note


@pytest.mark.parametrize(
    ("ratio", "told"), [(1.0, "; lz4 saved no space."), (0.8, "in 80% of its size, and plain in 100%.")]
)
def test_compression_that_saves_less_than_it_could_says_which_option_to_set(ratio, told):
    subject = exported("compression")
    assert "can shrink more" not in str(opening(subject).support)
    rows = [
        row.replace(stored_ratio=ratio, findings=["PoorlyCompressed"]) if row.pool == "lz4" else row
        for row in subject.status.results
    ]
    rates = [each for each in subject.status.comparisons if each.metric != "storedRatio"]
    answer = opening(with_status(subject, results=rows, comparisons=rates))
    assert answer.headline.endswith(told)
    assert "more than it did on lz4. Set the OSDs' bluestore_compression_min_blob_size to 64Ki" in answer.support[-1]


def test_a_class_is_fit_for_etcd_or_not():
    answer = opening(on_classes({"fast": 4_200, "block": 2_164_261}))
    assert answer.headline.startswith(
        "The class block is not fit for etcd: the p99 time for a flush was 2.16 s, and it must be at most 10 ms."
    )
    assert (answer.support, answer.troubles) == (["The class fast is fit for it."], [])
    assert list(choices(answer)) == ["class fast", "class block"]
    assert [row["flush p99"].tone for row in choices(answer).values()] == ["good", "bad"]
    assert opening(on_classes({"fast": 4_200})).headline.startswith("The class fast is fit for etcd")
    assert "was 10.001 ms" in opening(on_classes({"fast": 10_001})).headline


def test_a_looser_limit_does_not_make_a_class_fit_for_etcd():
    slow = on_classes({"fast": 31_000})
    rules = [rule.replace(at_most="1s") for rule in slow.spec.expect]
    judged = [judge(rule, slow.status.results) for rule in rules]
    answer = opening(replace(with_status(slow, expectations=judged), spec=slow.spec.replace(expect=rules)))
    assert "fit" not in answer.headline
    assert answer.headline.endswith("was 31.0 ms, and it must be at most 1 s.")


def test_tuning_names_the_best_by_what_differs():
    answer = opening(exported("tune"))
    assert answer.headline.startswith("For RADOS writes of 4 KiB, shards=1 did best of the 3 choices")
    assert "not proven with 3 builds a side" in answer.headline
    assert list(choices(answer)) == ["shards=8", "shards=1", "shards=2"]
    above_provenance = report.markdown([exported("tune")]).partition("<summary>Provenance")[0]
    assert not re.search("cluster.config|annex", above_provenance)


def test_gateways_are_set_side_by_side_in_the_rate_that_was_compared():
    subject = exported("s3")
    answer, (found,) = opening(subject), subject.status.comparisons
    assert answer.headline == (
        "For S3 mixed requests of several sizes (45% get, 30% stat, 15% put, 10% delete), 2 gateways gave"
        " 1.24 times the rate of 1 gateway (95% interval: 0.405 to 4.56),"
        " where full scaling would give 2 times; the difference is not proven with 3 trials a side."
    )
    assert answer.support[0] == "The rate was 196 op/s with 1 gateway and 242 op/s with 2."
    assert "75% reads" not in report.markdown([subject])
    rates = [row["rate"].text for row in choices(answer).values()]
    assert rates == [measure("opsPerSecond", value) for value in (found.reference_value, found.value)]
    assert "gateway CPU/op" in answer.choices.columns


def test_gateways_are_told_though_they_are_not_compared():
    answer = opening(replace(with_status(exported("s3"), comparisons=None, expectations=None), records=[]))
    assert "2 gateways gave 1.26 times the rate of 1" in answer.headline
    assert answer.support == ["The rate was 24.5 MiB/s with 1 gateway and 30.8 MiB/s with 2."]


def test_postgres_opens_with_its_commits_and_reads_and_with_a_rule_that_works(capsys):
    answer = opening(with_postgres({"fast": 1000, "block": 8000}))
    assert answer.headline == (
        "For PostgreSQL, the class fast makes 1,000 commits a second with 1 writer and 4,000 with 8, and reads a page"
        " in 0.250 ms (p99: 0.750 ms); whether that is fit depends on your database, so state what it needs in"
        " spec.expect for a verdict."
    )
    assert answer.support[0].startswith("The class block makes 125 commits a second")
    rule = yaml.safe_load(answer.support[-1].partition("run:")[2])
    missed = opening(with_postgres({"block": 8000}, expect=[rule]))
    assert "commits is missed" in missed.headline
    show([with_postgres({"fast": 1000})], "table")
    assert "the class fast makes 1,000 commits a second" in unwrapped(capsys.readouterr().out)
    assert "spec.expect" not in " ".join([*missed.support, *missed.facts])


def test_one_load_opens_with_its_rate_its_interval_and_its_tail():
    (row,) = exported("today").status.results
    told = f"reached {measure('opsPerSecond', row.ops_per_second)} (give or take {row.interval.percent:.1f}%)"
    p99 = measure("latencyMicroseconds.p99", row.latency_microseconds.p99)
    assert opening(exported("today")).headline == f"RBD mixed I/O of 8 KiB (70% reads) {told}, and the p99 was {p99}."


def test_the_builds_of_a_campaign_that_compares_nothing_are_averaged_and_not_picked_from():
    tune = exported("tune")
    builds = [build for build in tune.benchmarks if build.configuration.endswith("=8")]
    answer = opening(replace(with_status(tune, comparisons=None), benchmarks=builds))
    assert "reached 1,079 op/s (builds from " in answer.headline


def test_two_exports_give_their_differences():
    old, new = exported("last-week"), exported("today")
    answer, ratio = opening(old, new), new.status.results[0].ops_per_second / old.status.results[0].ops_per_second
    assert f"today measured {change('opsPerSecond', ratio)} than last-week (95% interval over their" in answer.headline
    assert "not proven with 1 build a side" in answer.headline
    assert any("debug_osd" in line for line in answer.differences.lines)
    earlier = replace(with_status(old, started_at=old.status.started_at - timedelta(days=7)), name="today")
    assert opening(earlier, new).name == "today (2027-01-01) against today (2026-12-25)"


def test_a_gate_opens_with_its_worst_loss_though_that_is_not_proven():
    tune = exported("tune")
    rates = [each for each in tune.status.comparisons if each.metric == "opsPerSecond"]
    answer = opening(as_gate(tune, rates[0], rates[1].replace(ratio=0.36, low=0.05, high=2.6)))
    assert "measured 64% slower than shards=8 (95% interval: 95% slower to 2.60 times as fast)" in answer.headline
    assert answer.support[0] == "The gate passed."


def test_a_gate_names_the_change_that_it_judged():
    tune = exported("tune")
    for found in tune.status.comparisons:
        (own,) = (each for each in tune.status.differences if (each.variant, each.cell) == (found.variant, found.cell))
        assert opening(as_gate(tune, found)).differences.lines == own.differed
        assert "osd_op_num_shards" in str(own.differed)


def test_a_gate_that_cannot_decide_gives_the_loss_and_the_builds_that_it_needs():
    left = {False: [793, 426], True: [147, 299]}
    sides = variants(main={}, pr={"cluster": {"config": {"osd": {"osd_op_num_shards": 2}}}})
    played = play(
        campaign_spec(variants=sides, failOn=["Worse"]), lambda spec: left["shards" in str(spec)].pop(0) * 1e6
    )
    answer = opening(subject_of(played.stored))
    assert answer.headline.startswith("For RADOS writes of 4 MiB, pr measured 64% slower than main")
    assert answer.support == [
        "The gate failed.",
        "A loss larger than it tolerates is not ruled out: deciding it would take about 5 builds a side.",
    ]


def test_the_builds_that_would_decide_do_not_depend_on_how_an_interval_was_made():
    tune = exported("tune")
    narrower = [each.replace(low=each.ratio / 3, high=each.ratio * 3) for each in tune.status.comparisons]
    told = "If the noise stays as it is, about 9 builds a side would decide it."
    assert opening(tune).support[0] == opening(with_status(tune, comparisons=narrower)).support[0] == told


def test_an_interval_that_says_nothing_comes_before_the_figure():
    assert "2 trials a side cannot tell the choices apart: ec21 measured" in opening(exported("sweep")).headline
    assert "| too wide |" in report.markdown([exported("sweep")])


def test_a_ladder_opens_with_the_largest_loss():
    ladder = three_layers()
    assert opening(on_classes({"fast": 4_200}, ladder)).headline == ladder.message


def test_a_search_opens_with_the_gain_of_its_fresh_builds():
    search, answer = searched().status.search, opening(searched())
    assert answer.headline == search.message
    rates = [measure(search.metric, value) for value in (search.gain.reference_value, search.gain.value)]
    assert [row["rate"].text for row in choices(answer).values()] == rates
    assert "osd.osd_op_num_shards = 8" in answer.differences.lines
    rows = ReportData([searched()]).entries
    for side, value in (("winner", search.gain.value), ("template", search.gain.reference_value)):
        own = [each.row.bytes_per_second for each in rows if each.run.source == side]
        assert geometric_mean(own) == pytest.approx(value, rel=1e-4)


def test_a_search_under_way_offers_no_best_try_and_a_risky_winner_is_called_so():
    search = searched().status.search
    going = search.replace(outcome="Searching", message="It goes on.", winner=None, gain=None, builds=search.builds[:9])
    answer = opening(with_status(searched(), search=going, comparisons=None, phase="Running"))
    assert (answer.troubles, answer.headline, answer.choices) == (
        ["The campaign has not finished."],
        "It goes on.",
        None,
    )
    risky = opening(with_status(searched(), search=search.replace(warnings=["it may lose data"])))
    assert risky.support == ["Warning: it may lose data."]


def test_a_bisection_opens_with_its_culprit_and_names_images_by_their_tags():
    answer = opening(bisected())
    assert answer.headline.startswith("The culprit is v18.2.4, which is 30% slower than v18.2.3")
    assert list(choices(answer)) == ["v18.2.3", "v18.2.4"]
    assert "quay.io" not in report.markdown([bisected()]).partition("<summary>Provenance")[0]


def test_a_tie_for_first_place_is_said():
    answer = opening(ranked())
    assert "shards=4 did best of the 4 choices" in answer.headline
    assert answer.support[0] == "2 choices tie for first: shards=4, shards=8."


def test_an_open_regression_comes_first_with_what_differed_then():
    answer = opening(regressed())
    assert answer.headline.startswith(
        "A regression is open: for RADOS writes of 4 MiB, the throughput became 30% slower by a step in round 15"
    )
    assert "osd_op_num_shards: 1" in answer.differences.lines[0]
    assert "The gate failed." in answer.support


def test_a_regression_in_a_matrix_names_its_cell():
    history = regressed().status.history
    series = [each.replace(configuration=f"{SHARDS}=2") for each in history.series]
    changed = with_status(regressed(), history=history.replace(series=series))
    spec = changed.resource["spec"] | {"matrix": {SHARDS: [1, 2]}}
    assert "of 4 MiB (shards=2), the" in opening(replace(changed, resource=changed.resource | {"spec": spec})).headline


def test_the_root_cause_stands_alone_with_what_follows_beneath():
    answer = opening(exported("conditions"))
    assert answer.cause.code == "HostCpuBound, in every row"
    assert {line.partition(",")[0] for line in answer.cause.follows} >= {"LoadMissed", "TooFewSamples"}
    assert not any("LoadMissed" in line for line in answer.cautions)


def test_a_run_that_was_cut_short_says_so_above_its_answer():
    pools = exported("pools")
    lost = pools.status.condition("Ready").replace(status="False", reason="ClusterLost", message="2 OSDs are down")
    text = report.markdown([with_status(pools, phase="Failed", conditions=[lost])])
    assert text.index("The run failed (ClusterLost): 2 OSDs are down.") < text.index("51% slower")


@pytest.mark.parametrize("name", ["pools", "compression", "s3", "tune", "campaign", "conditions", "intel-messengers"])
def test_the_table_has_the_figures_of_the_comparisons(name):
    data = ReportData([exported(name)])
    compared = ReportComparisons(data)
    groups = answers(data, compared)[0].choices.groups
    shown = [each for each in compared.every if each.found.ratio and each.load in groups]
    assert shown
    for each in shown:
        rows = {row[0].text: [cell.text.removesuffix(words.TIMES) for cell in row] for row in groups[each.load]}
        for side, value in ((each.own, each.found.value), (each.other, each.found.reference_value)):
            told = {words.measure(each.found.metric, value)}
            # A rate may be shown in the other unit.
            if each.found.metric == "opsPerSecond":
                told.add(words.measure("bytesPerSecond", value * each.found.point.op_bytes))
            if each.found.metric == "bytesPerSecond":
                told.add(words.measure("opsPerSecond", value / each.found.point.op_bytes))
            assert told & set(rows[side])


def test_variants_are_compared_within_each_cell():
    tune = exported("tune")
    path, values = "cluster.config.osd.osd_op_num_shards", {"=8": "a", "=1": "b"}
    spec = {"variants": [{"name": "a"}, {"name": "b"}], "matrix": {path: [4, 5]}}

    def renamed(build):
        metadata = build.resource["metadata"]
        label = f"{values.get(build.configuration[-2:], 'a')}, {path}={4 if build.configuration[-2:] in values else 5}"
        annotations = metadata["annotations"] | {"cephbench.io/build-of": label}
        return replace(build, resource=build.resource | {"metadata": metadata | {"annotations": annotations}})

    found = next(c for c in tune.status.comparisons if c.metric == "opsPerSecond" and c.cell[path] == "1")
    changed = with_status(tune, comparisons=[found.replace(variant="b", cell={path: "4"}, reference="a")])
    answer = opening(
        replace(changed, resource=tune.resource | {"spec": spec}, benchmarks=list(map(renamed, tune.benchmarks)))
    )
    assert answer.headline.startswith("For RADOS writes of 4 KiB (shards=4), b measured 93% faster than a")
    assert [row["p99"].text for row in choices(answer).values()] == ["36.4 ms", "18.8 ms"]


def test_blocks_are_not_called_objects():
    pools = exported("pools")
    rows = [row.replace(operation="randWrite", workload="w", concurrency=8) for row in pools.status.results]
    assert "<h2>Rate by block size</h2>" in report.html([with_status(pools, results=rows, comparisons=None)])


@pytest.mark.parametrize(
    ("axis", "values", "named"),
    [
        ("blockSize", (8192, 4096), "blockSize=8Ki against blockSize=4Ki"),
        ("readPercent", (30, 70), "readPercent=30 against readPercent=70"),
        ("offeredOpsPerSecond", (20, 10), "offeredOpsPerSecond=20 against offeredOpsPerSecond=10"),
        ("fillPercent", (50, 0), "fillPercent=50 against fillPercent=0"),
        ("streamBytesPerSecond", (2048, 1024), "streamBytesPerSecond=2Ki against streamBytesPerSecond=1Ki"),
    ],
)
def test_both_sides_of_a_comparison_are_named(axis, values, named):
    pools = exported("pools")
    found = pools.status.comparisons[0]
    ours, theirs = (found.point.replace(**{AXES[axis].field: value}) for value in values)
    changed = with_status(pools, comparisons=[found.replace(axis=axis, point=ours, reference_point=theirs)])
    assert f"**{named}, for " in report.markdown([changed])


def test_a_rate_that_was_offered_does_not_pass_for_the_most():
    base = exported("last-week")
    rows = [row.replace(offered_ops_per_second=2000) for row in base.status.results]
    assert "(70% reads, 2,000 op/s offered) reached 1,921 op/s" in opening(with_status(base, results=rows)).headline


@pytest.mark.parametrize("changed", [{"io": None}, {"sync_every": 100}], ids=str)
def test_only_etcds_own_load_makes_a_class_fit_for_it(changed):
    """With direct I/O the time lies in the write, and a flush is quick on the slowest class."""
    run = on_classes({"fast": 500})
    answer = opening(with_status(run, results=[row.replace(**changed) for row in run.status.results]))
    assert ("fit for etcd" in answer.headline, "is met" in answer.headline) == (False, True)


def test_a_lone_load_that_flushes_opens_with_its_flushes_too():
    run = with_postgres({"fast": 1000})
    (first, *_), spec = run.status.results, exported("profile").spec
    lone = first.replace(sync_latency_microseconds=first.sync_latency_microseconds.replace(p99=40_000))
    headline = opening(replace(with_status(run, results=[lone]), spec=spec)).headline
    assert headline.endswith("and the p99 was 1.50 ms for a write and 40.0 ms for a flush.")


def test_reads_are_not_said_to_lack_the_time_of_a_flush():
    assert "missing" not in opening(with_postgres({"fast": 1000})).choices.note


def test_a_loss_short_of_all_is_not_rounded_to_all():
    assert [change("opsPerSecond", ratio) for ratio in (0.004, 0.0002, 0)] == [
        "99.6% slower",
        "over 99.9% slower",
        "100% slower",
    ]


def test_a_class_that_took_no_step_still_gets_its_report():
    key = {"storage_class": "fast", "volume_mode": "Filesystem", "at_once": 1}
    steps = [StepTimes(**key, step="provision", samples=0, skipped="the driver refused it")]
    assert "the driver refused it" in report.markdown([with_status(exported("profile"), volume_life=steps)])
