"""`python -m cephbench.cli results NAME` prints a benchmark's results."""

import asyncio
import sys
from typing import Annotated

import typer
from rich.console import Console

from cephbench.api import API_VERSION
from cephbench.api.benchmark import KIND
from cephbench.api.reference import Ref
from cephbench.api.status import BenchmarkStatus
from cephbench.cli.table import results_table
from cephbench.kube.client import ApiError, Kube, current_namespace

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def cephbench() -> None:
    """Read the results of CephBenchmarks."""


async def _read_status(ref: Ref) -> BenchmarkStatus:
    kube = await Kube.connect()
    try:
        found = await kube.get(ref)
    finally:
        await kube.close()
    if not found:
        raise ApiError(404, f"there is no {ref}")
    return BenchmarkStatus.model_validate(found["status"])


@app.command()
def results(name: str, namespace: Annotated[str, typer.Option("--namespace", "-n")] = "") -> None:
    """Print a benchmark's results."""
    try:
        status = asyncio.run(_read_status(Ref(API_VERSION, KIND, namespace or current_namespace(), name)))
    except ApiError as error:
        sys.exit(str(error))
    # Wide, since a figure that is cut off to fit would be a wrong one.
    console = Console(width=1000, markup=False, highlight=False)
    ready, cluster = status.condition("Ready"), status.cluster
    console.print(f"{name}: {status.phase or 'not yet seen'}" + (f", {ready.message}" if ready else ""))
    if cluster and cluster.osds:
        console.print(
            f"Ceph {cluster.ceph_version}, {cluster.osds} {cluster.object_store} OSDs, {cluster.provisioner}\n"
        )
    if status.results:
        console.print(results_table(status.results))


def main() -> None:
    app()


if __name__ == "__main__":
    main()
