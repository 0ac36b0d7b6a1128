"""An export: a zip file of a resource and its records, with tidy tables for other programs beside them."""

import io
import json
import zipfile
import zlib
from typing import get_args

from cephbench import __version__
from cephbench.analysis.stacks import folded
from cephbench.api.units import GIB, format_size
from cephbench.cli import tidy
from cephbench.cli.arguments import Part
from cephbench.cli.errors import BadInput
from cephbench.cli.subjects import Stored, benchmarks_of, subject_of
from cephbench.protocol.records import ProfileRecord, record_name

FORMAT = "cephbench-export"
VERSION = 1
SUFFIX = ".zip"
MAX_UNPACKED_BYTES = 2 * GIB
_INDEX = "export.json"
_RESOURCE = "resource.json"


def write_archive(stored: Stored) -> bytes:
    index = {"format": FORMAT, "version": VERSION, "writtenBy": __version__}
    files = {_INDEX: json.dumps(index, indent=1), **_files(stored, "")}
    for number, benchmark in enumerate(stored.benchmarks):
        files |= _files(benchmark, f"benchmarks/{number:06d}/")
    subject = subject_of(stored)
    for part in get_args(Part):
        if rows := list(tidy.rows(subject, part)):
            files |= {f"tables/{part}.csv": tidy.as_csv(rows), f"tables/{part}.json": json.dumps(rows, indent=1)}
    for number, each in enumerate(benchmarks_of(subject)):
        folder = f"benchmarks/{number:06d}/" if stored.benchmarks else ""
        profiles = (record for record in each.records if isinstance(record, ProfileRecord))
        files |= {f"{folder}profiles/point-{p.point}.folded": folded(p.stacks) for p in profiles if p.stacks}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            # With no date, so that the same results give the same bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _files(stored: Stored, folder: str) -> dict[str, str]:
    records = {f"{folder}records/{record_name(number)}.json": text for number, text in enumerate(stored.records)}
    return {folder + _RESOURCE: json.dumps(stored.resource, indent=1), **records}


def read_archive(data: bytes, source: str) -> Stored:
    """Nothing is unpacked to disk, and the tables are not read back."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BadInput(f"{source}: it unpacks to more than {format_size(MAX_UNPACKED_BYTES)}, the limit")
            index = json.loads(archive.read(_INDEX))
            if (index["format"], index["version"]) != (FORMAT, VERSION):
                raise BadInput(f"{source}: its format is version {index['version']}: upgrade cephbench to read it")
            return _stored(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise BadInput(f"{source}: this is not a whole file from `cephbench export` ({error})") from None


def _stored(archive: zipfile.ZipFile) -> Stored:
    names = sorted(archive.namelist())
    records: dict[str, list[str]] = {}
    for name in names:
        folder, found, file = name.rpartition("records/")
        if found and file:
            records.setdefault(folder, []).append(archive.read(name).decode())

    def at(folder: str, benchmarks: list[Stored]) -> Stored:
        return Stored(json.loads(archive.read(folder + _RESOURCE)), records.get(folder, []), benchmarks)

    owned = [name for name in names if name.startswith("benchmarks/") and name.endswith(_RESOURCE)]
    return at("", [at(name.removesuffix(_RESOURCE), []) for name in owned])
