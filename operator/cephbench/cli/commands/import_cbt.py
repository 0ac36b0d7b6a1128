"""`import cbt`."""

from pathlib import Path

from cephbench.api.refusal import Refusal
from cephbench.cli import cbt
from cephbench.cli.errors import BadInput
from cephbench.cli.input.documents import MAX_BYTES, read_documents
from cephbench.cli.output.streams import as_yaml, name_of, note, read_file, write_file


def _beside(file: str, name: str) -> str | None:
    """Reads only a plain file in the plan's own folder, whatever path the plan gives and wherever a link leads."""
    folder = Path(file).resolve().parent
    try:
        path = (folder / Path(name).name).resolve()
        if file == "-" or path.parent != folder or not path.is_file():
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    if len(data := read_file(str(path), MAX_BYTES)) > MAX_BYTES:
        raise BadInput(f"{path}: it is too large for a ceph.conf")
    return data.decode("utf-8-sig", errors="replace")


def import_cbt(file: str, name: str | None) -> None:
    if not (documents := read_documents(file)):
        raise BadInput(f"{name_of(file)}: there is no plan in it")
    stem = name or ("cbt" if file == "-" else Path(file).stem)
    manifests = []
    for number, document in enumerate(documents, 1):
        try:
            own = stem if len(documents) == 1 else f"{stem}-{number}"
            converted = cbt.convert(document.value, own, lambda wanted: _beside(file, wanted))
        except Refusal as refusal:
            raise BadInput(f"{document.where(refusal.field)}: {refusal}") from None
        for line in (*(f"{doubt}. It was read as CBT reads it" for doubt in document.doubts), *converted.notes):
            note(line)
        manifests += converted.manifests
    write_file("-", as_yaml(manifests).encode())
