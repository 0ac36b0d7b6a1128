"""`import cbt` and `import fio`."""

import re
import textwrap
from functools import partial
from pathlib import Path

from cephbench.api.refusal import Refusal
from cephbench.api.text import printable
from cephbench.api.units import format_size
from cephbench.cli import cbt, fio
from cephbench.cli.errors import BadInput
from cephbench.cli.importing.fitting import ImportTarget
from cephbench.cli.importing.output import Converted
from cephbench.cli.input.documents import MAX_BYTES, read_documents
from cephbench.cli.input.settings import read_settings
from cephbench.cli.output.streams import as_yaml, name_of, note, read_file, write_file


def _beside(file: str, name: str) -> str | None:
    """Reads only a plain file in the imported file's own folder, whatever path that gives and wherever a link leads."""
    folder = Path(file).resolve().parent
    try:
        path = (folder / Path(name).name).resolve()
        if file == "-" or path.parent != folder or not path.is_file():
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    return _text(str(path))


def _text(file: str) -> str:
    if len(data := read_file(file, MAX_BYTES)) > MAX_BYTES:
        raise BadInput(f"{name_of(file)}: it is larger than {format_size(MAX_BYTES)}, which is the limit")
    return data.decode("utf-8-sig", errors="replace")


def target_of(
    settings: str | None, devices: str | None, storage_class: str | None = None, existing: str | None = None
) -> ImportTarget:
    if sum(each is not None for each in (devices, storage_class, existing)) > 1:
        raise BadInput("give only one of --devices, --existing and --storage-class")
    for option, value in {"--devices": devices, "--storage-class": storage_class, "--existing": existing}.items():
        if value is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", value, re.ASCII):
            raise BadInput(f"{option} takes a name, such as {'ssd' if value is devices else 'fast'}, and no path")
    return ImportTarget(read_settings(settings), devices, storage_class, existing)


def _stem(file: str, name: str | None, tool: str) -> str:
    return name or (tool if file == "-" else Path(file).stem)


def _show(conversions: list[Converted]) -> None:
    texts = []
    for converted in conversions:
        for line in (*converted.notes, *(f"warning: {caution}" for caution in converted.cautions)):
            note(line)
        comments = (
            textwrap.fill(printable(caution), 120, initial_indent="# - ", subsequent_indent="#   ") + "\n"
            for caution in converted.cautions
        )
        texts.append("".join(comments) + as_yaml(converted.manifests))
    write_file("-", "---\n".join(texts).encode())


def import_cbt(file: str, name: str | None, target: ImportTarget) -> None:
    if not (documents := read_documents(file)):
        raise BadInput(f"{name_of(file)}: there is no plan in it")
    stem, conversions = _stem(file, name, "cbt"), []
    for number, document in enumerate(documents, 1):
        try:
            own = stem if len(documents) == 1 else f"{stem[:36]}-{number}"
            conversions.append(cbt.convert(document.value, own, partial(_beside, file), target))
        except Refusal as refusal:
            raise BadInput(f"{document.where(refusal.field)}: {refusal}") from None
        for doubt in document.doubts:
            note(f"{doubt}. It was read as CBT reads it")
    _show(conversions)


def import_fio(file: str, name: str | None, target: ImportTarget) -> None:
    source = Path(name_of(file)).name
    try:
        _show([fio.convert(_text(file), source, _stem(file, name, "fio"), partial(_beside, file), target)])
    except Refusal as refusal:
        raise BadInput(refusal) from None
