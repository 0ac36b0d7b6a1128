"""The arguments. Each command imports what it needs when it runs, so that --help and completion answer at once."""

import os
import signal
import sys
from typing import Annotated, Literal, NoReturn

import typer

from cephbench import __version__
from cephbench.cli import files
from cephbench.cli.arguments import KubeOptions, OutputFormat
from cephbench.cli.errors import BadInput, ExitCode, Problem
from cephbench.exports import BadExport, TableName

_SOURCE = "A benchmark or campaign (also cb/NAME, cbc/NAME), an export's file or s3:// URL, or - for stdin."
_MANIFEST = "A manifest, or - for stdin. May be repeated."
_SETTINGS = "The chart's values, or the ConfigMap cephbench-settings."
_METRIC = (
    "As in spec.compare. May be repeated. By default op/s and p99 for operations under 64Ki, and MiB/s for larger ones;"
    " in json, yaml and csv, bytesPerSecond and the mean latency."
)
_Source = Annotated[str, typer.Argument(help=_SOURCE)]
_Manifests = Annotated[list[str], typer.Option("--filename", "-f", metavar="FILE", help=_MANIFEST)]
_Form = Annotated[OutputFormat, typer.Option("--output", "-o", help="A table fits 100 columns. wide has all.")]
_Settings = Annotated[str | None, typer.Option(metavar="FILE", help=_SETTINGS)]
_ImportedName = Annotated[str | None, typer.Option(help="For the manifests. By default the file's.")]
_Devices = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="Put the OSDs on scratch devices, and call those ssd, hdd or the like."),
]
_Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="As for kubectl.")]
_Context = Annotated[str | None, typer.Option(help="As for kubectl.")]
_Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="As for kubectl.")]

_EXIT_CODES = "Exit codes: 0 done, 1 a run failed, 2 bad input, 3 an expectation was missed, 4 no cluster or no Ceph."
app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
importers = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(importers, name="import", help="Turn another tool's file into manifests.")


def _version(asked: bool) -> None:
    if asked:
        print(f"cephbench {__version__}")
        raise typer.Exit


@app.callback(epilog=_EXIT_CODES)
def cephbench(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Benchmark Ceph on Kubernetes, or on this machine, and read the results."""


@app.command()
def run(
    file: _Manifests,
    local: Annotated[bool, typer.Option("--local", help="Use no Kubernetes: build a Ceph on loopback.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="First delete a resource of the same name.")] = False,
    export: Annotated[str | None, typer.Option(metavar="FILE", help="Also save an export.")] = None,
    output: _Form = "table",
    settings: _Settings = None,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Run a manifest, follow it, and print its results.

    It applies every manifest server-side, and follows each in turn. Ctrl-C stops only the following.

    --local needs Linux, and names the packages that are missing. Only a cephfs workload or a profile needs root. A
    campaign gets one round. The OSDs are files in /dev/shm, or with osds.file in TMPDIR, which Linux before 6.6 needs.
    They give no write amplification. Ceph cannot use a TMPDIR whose path has a space, a quote, a backslash or one of
    , ; = # $ in it. Ceph options must be on the chart's default list, since some run a program; --settings with
    policy.extraCephOptions allows more.

    With --local, Ctrl-C, SIGTERM and SIGHUP end the run at once, and SIGUSR1 lets the trial under way end first. What
    had finished is printed and exported. A watchdog removes every file and process, even after SIGKILL.
    """
    from cephbench.cli.commands import run

    where = KubeOptions(namespace, context, kubeconfig)
    if local and (replace or where != KubeOptions()):
        raise BadInput("--local uses no Kubernetes: leave out --replace, --namespace, --context and --kubeconfig")
    if settings and not local:
        raise BadInput("the operator has its own settings: --settings goes with --local")
    files.check_target("--export", export, [*file, settings, kubeconfig])
    runner = run.locally(settings) if local else run.on_cluster(where, replace)
    raise typer.Exit(run.run(file, runner, output, export, run.planner(where, settings, local=local)))


@app.command()
def check(
    storage_class: Annotated[str, typer.Argument(metavar="STORAGECLASS", help="One that the admin's policy lists.")],
    size: Annotated[
        str, typer.Option(help="Of each of its two claims, at least 640Mi. Some classes are faster if it is larger.")
    ] = "10Gi",
    output: _Form = "table",
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Load a storage class briefly, and say what it is good for.

    One pod runs six short loads. etcd needs a p99 of at most 10 ms for a flush, which is its own limit. The other
    limits are rules of thumb. Databases need on average at most 5 ms for a flush, and 2 ms for one read of 8Ki. Virtual
    machines need 3,000 reads and 3,000 writes of 4Ki a second, with 32 in flight. Large files need 125 MiB/s each way.

    It exits with 0 whatever the verdicts are. Its benchmark stays, with all figures and findings.
    """
    from cephbench.cli.commands import check

    raise typer.Exit(check.check(storage_class, size, output, KubeOptions(namespace, context, kubeconfig)))


@app.command()
def start(
    name: Annotated[str, typer.Argument(help="A campaign (also cbc/NAME).")],
    export: Annotated[str | None, typer.Option(metavar="FILE", help="Also save an export.")] = None,
    output: _Form = "table",
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Start another round of a campaign now, follow it, and print its results.

    It sets spec.trigger, and exits as run does. It waits for a round that is under way.
    """
    from cephbench.cli.commands import start

    files.check_target("--export", export, [kubeconfig])
    raise typer.Exit(start.start(name, KubeOptions(namespace, context, kubeconfig), output, export))


@app.command()
def stop(
    name: Annotated[str, typer.Argument(help="A benchmark or campaign (also cb/NAME, cbc/NAME).")],
    wait: Annotated[bool, typer.Option(help="Follow it until it has ended.")] = True,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """End a benchmark or a round after its trial, and keep its rows."""
    from cephbench.cli.commands import stop

    raise typer.Exit(stop.stop(name, KubeOptions(namespace, context, kubeconfig), waiting=wait))


@app.command()
def plan(
    file: _Manifests,
    output: _Form = "table",
    nodes: Annotated[
        str | None, typer.Option(metavar="FILE", help="Plan with no cluster, on these Node objects.")
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Plan for run --local.")] = False,
    settings: _Settings = None,
    operator_namespace: Annotated[str, typer.Option(help="Where the chart is installed.")] = "cephbench-system",
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Show what a manifest would build, run and erase.

    It only reads, and refuses what the operator would. It lists every device that the nodes' annotations let the run
    erase. Which of them are taken is settled on the node, which alone knows their models, sizes and signatures.

    --nodes takes the output of `kubectl get nodes,storageclasses -o yaml`, and goes by the chart's defaults unless you
    give --settings. Rook counts only if its Deployment is in that file too, and so do its CephClusters.
    """
    from cephbench.cli.commands import plan

    if local and nodes:
        raise BadInput("give either --local or --nodes")
    where = KubeOptions(namespace, context, kubeconfig)
    plan.plan(file, output, plan.PlanTarget(where, operator_namespace, nodes, settings, local))


@app.command()
def results(
    name: _Source,
    output: _Form = "table",
    of: Annotated[TableName | None, typer.Option(help="Only this table.")] = None,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Print the results, with spreads and findings."""
    from cephbench.cli.commands import results
    from cephbench.cli.input import sources

    with sources.read([name], KubeOptions(namespace, context, kubeconfig)) as subjects:
        results.show(subjects, output, of)


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="The reference: a name or an export.")],
    b: Annotated[str, typer.Argument(help="What is judged against it.")],
    metric: Annotated[list[str] | None, typer.Option(help=_METRIC)] = None,
    margin_percent: Annotated[float, typer.Option(help="A difference up to this counts as Same.")] = 5,
    fail_on_loss: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Be a gate: exit with 3 unless B has lost no more than this."),
    ] = None,
    max_age: Annotated[
        str | None, typer.Option(metavar="DURATION", help="A gate refuses a B that ended longer ago. By default 1h.")
    ] = None,
    output: Annotated[Literal[OutputFormat, "markdown"], typer.Option("--output", "-o")] = "table",
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Set two benchmarks or campaigns side by side.

    Two benchmarks are one build a side, so their verdict is always Inconclusive. They get a ratio, and an interval
    over trials that leaves out how much one build differs from the next. Two campaigns are compared variant by variant
    over the builds of their newest rounds, and get verdicts. They did not run in turns, so whatever changed between
    them counts as a difference.

    A loss is a rate that is lower, or a latency or a cost that is higher. With several builds a side, a gate passes
    only if every interval rules out a larger loss. With one build on a side it can only hold the measured ratio to the
    limit. A figure or a variant that one side lacks fails it, and so does another load. An unfinished or old B is
    refused.
    """
    from cephbench.cli import gate
    from cephbench.cli.commands import compare
    from cephbench.cli.input import sources

    rules = compare.rules(metric, margin_percent)
    limits = gate.LossGate.asked_for(fail_on_loss, max_age)
    with sources.read([a, b], KubeOptions(namespace, context, kubeconfig)) as (reference, judged):
        code = gate.compare_and_judge(reference, judged, rules, output, limits)
    raise typer.Exit(code)


@app.command()
def why(name: _Source, namespace: _Namespace = None, context: _Context = None, kubeconfig: _Kubeconfig = None) -> None:
    """Say what it waits for, why it failed, or what limited it."""
    from cephbench.cli.commands import why
    from cephbench.cli.input import sources
    from cephbench.cli.output import streams

    with sources.read([name], KubeOptions(namespace, context, kubeconfig)) as (subject,):
        streams.say(*why.explain(subject))


@app.command()
def winner(
    name: Annotated[str, typer.Argument(help="A campaign with spec.search, or an export of one.")],
    output: Annotated[
        Literal["all", "patch", "rook", "ceph"],
        typer.Option("--output", "-o", help="A patch, Rook's cephConfig, or `ceph config set` lines."),
    ] = "all",
    anyway: Annotated[bool, typer.Option("--anyway", help="Print it even if no gain was confirmed.")] = False,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Print the configuration that a search found.

    It changes nothing. Without a confirmed gain it prints none, and exits with 1. Settings that buy speed with
    durability or recovery get a warning on stderr.
    """
    from cephbench.cli.commands import winner
    from cephbench.cli.input import sources

    with sources.read([name], KubeOptions(namespace, context, kubeconfig)) as (subject,):
        winner.print_winner(subject, output, anyway=anyway)


@app.command()
def logs(
    name: _Source,
    headings: Annotated[bool, typer.Option("--list", help="Only name the incidents.")] = False,
    incident: Annotated[int | None, typer.Option(min=1, metavar="NUMBER", help="Only this incident.")] = None,
    pod: Annotated[
        list[str] | None, typer.Option(help="Only pods like osd.3, mon or conductor. May be repeated.")
    ] = None,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Print the logs around each failure, void trial and stall."""
    from cephbench.cli.commands import logs
    from cephbench.cli.input import sources

    (stored,) = sources.read_stored([name], KubeOptions(namespace, context, kubeconfig))
    logs.show(stored, logs.LogFilter(incident, pod or (), headings))


@app.command()
def export(
    name: _Source,
    output: Annotated[Literal["zip", "csv", "json", "yaml"], typer.Option("--output", "-o")] = "zip",
    of: Annotated[TableName, typer.Option(help="The table that csv, json and yaml hold.")] = "results",
    to: Annotated[str | None, typer.Option(metavar="FILE", help="By default NAME.zip, or stdout for a table.")] = None,
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Save spec, status, logs and every record, or one tidy table.

    A file is written beside its final name and then renamed, so a write that fails leaves the earlier file as it was.
    The folder must therefore be writable. No command writes over a file that it reads.
    """
    from cephbench.cli.commands import export
    from cephbench.cli.input import sources

    files.check_target("--to", to, [name, kubeconfig])
    (stored,) = sources.read_stored([name], KubeOptions(namespace, context, kubeconfig))
    if output == "zip":
        export.save_export(stored, to)
    else:
        export.save_table(stored, output, of, to or "-")


@app.command()
def report(
    names: Annotated[list[str], typer.Argument(help=_SOURCE)],
    output: Annotated[
        Literal["html", "markdown"] | None,
        typer.Option("--output", "-o", help="By default markdown if the name of --to ends in .md, or else html."),
    ] = None,
    to: Annotated[str, typer.Option(metavar="FILE", help="Where to write; - is stdout.")] = "-",
    namespace: _Namespace = None,
    context: _Context = None,
    kubeconfig: _Kubeconfig = None,
) -> None:
    """Write a report: one HTML file, or Markdown.

    A chart appears only where there is data for it, and a section says how many charts it left out. The tables have
    every row. Charts over time and flame graphs need the records. A campaign's report covers the round that its
    comparisons are of.

    Markdown has no charts. Its tables are cut to fit a comment on GitHub, and void rows are kept first.
    """
    from cephbench.cli.commands import export
    from cephbench.cli.input import sources

    files.check_target("--to", to, [*names, kubeconfig])
    with sources.read(names, KubeOptions(namespace, context, kubeconfig)) as subjects:
        export.save_report(subjects, output or ("markdown" if to.lower().endswith(".md") else "html"), to)


@app.command("list")
def list_exports(url: Annotated[str, typer.Argument(help="As in s3://BUCKET/PREFIX/NAMESPACE/NAME, or less.")]) -> None:
    """Print the URL of each run in the archive."""
    from cephbench.cli.input import archive
    from cephbench.cli.output import streams

    streams.say(*archive.exports_under(url))


@importers.command()
def cbt(
    file: Annotated[str, typer.Argument(help="The plan, or - for stdin.")],
    name: _ImportedName = None,
    devices: _Devices = None,
    settings: _Settings = None,
) -> None:
    """Print a CBT plan as manifests, and on stderr all that was dropped or guessed."""
    from cephbench.cli.commands import imports

    imports.import_cbt(file, name, imports.target_of(settings, devices))


@importers.command()
def fio(
    file: Annotated[str, typer.Argument(help="The job file, or - for stdin.")],
    name: _ImportedName = None,
    devices: _Devices = None,
    existing: Annotated[
        str | None, typer.Option(metavar="NAME", help="Load this running cluster, which the policy must list.")
    ] = None,
    storage_class: Annotated[str | None, typer.Option(metavar="NAME", help="Load a volume of this class.")] = None,
    settings: _Settings = None,
) -> None:
    """Print a fio job file as manifests, and on stderr all that was dropped or changed."""
    from cephbench.cli.commands import imports

    imports.import_fio(file, name, imports.target_of(settings, devices, storage_class, existing))


def _open_closed_streams() -> None:
    """The next file that is opened would otherwise take their place. Writing to a closed stdout still fails."""
    for name, flags, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _end(error: BaseException) -> NoReturn:
    from cephbench.cli.output.streams import give_up, note

    try:
        sys.stdout.flush()
    except OSError:
        give_up(sys.stdout)
    if isinstance(error, BrokenPipeError):
        sys.exit(128 + signal.SIGPIPE)
    note(f"error: {'there is not enough memory' if isinstance(error, MemoryError) else error}")
    sys.exit(error.code if isinstance(error, Problem) else ExitCode.UNAVAILABLE)


def main() -> None:
    _open_closed_streams()
    try:
        app()
    except BadExport as error:
        _end(BadInput(error))
    except (Problem, OSError, MemoryError) as error:
        _end(error)
    except SystemExit as ended:
        # The argument parser turns a broken pipe into 1, which here says that a run failed.
        if isinstance(ended.__context__, BrokenPipeError):
            _end(ended.__context__)
        raise


if __name__ == "__main__":
    main()
