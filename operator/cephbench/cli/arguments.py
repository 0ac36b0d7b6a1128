"""The arguments that commands share."""

from typing import Annotated, Literal, NamedTuple

import typer

OutputFormat = Literal["table", "json", "yaml", "csv"]
TableName = Literal["results", "trials", "devices", "links", "capacity", "comparisons", "expectations"]


class KubeOptions(NamedTuple):
    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None


_SOURCE = "A benchmark or campaign (also cb/NAME, cbc/NAME), an export's file, or - for an export on stdin."
Source = Annotated[str, typer.Argument(help=_SOURCE)]
Sources = Annotated[list[str], typer.Argument(help=_SOURCE)]
FileOption = Annotated[
    list[str], typer.Option("--filename", "-f", metavar="FILE", help="A manifest, or - for stdin. May be repeated.")
]
Form = Annotated[OutputFormat, typer.Option("--output", "-o")]
Target = Annotated[str, typer.Option(metavar="FILE", help="Where to write; - is stdout.")]
SettingsOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="The chart's values, or the ConfigMap cephbench-settings.")
]
NamespaceOption = Annotated[str | None, typer.Option("--namespace", "-n", help="As for kubectl.")]
Context = Annotated[str | None, typer.Option(help="As for kubectl.")]
Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="As for kubectl.")]
