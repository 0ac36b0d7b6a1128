"""`export` and `report`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from cephbench.cli.arguments import TableName
from cephbench.cli.errors import BadInput, Unavailable
from cephbench.cli.input.archive import SUFFIX, write_archive
from cephbench.cli.input.loaded import Stored, Subject, benchmarks_of, subject_of
from cephbench.cli.input.sources import check_whole, checked
from cephbench.cli.output import tidy
from cephbench.cli.output.streams import printable, write_file


def save_archive(stored: Stored, to: str | None) -> None:
    subject = subject_of(stored)
    if to is None:
        to = Path(subject.name).name + SUFFIX
        if Path(to).exists():
            raise BadInput(f"{to} exists: name the file with --to, which overwrites")
    if to == "-" and sys.stdout.isatty():
        raise BadInput("an archive is not text: redirect stdout, or give --to FILE")
    write_file(to, write_archive(stored))
    if lacking := next((benchmark for benchmark in benchmarks_of(subject) if benchmark.records_problem), None):
        raise Unavailable(f"the export is not whole: of {lacking.name}, {lacking.records_problem}")
    check_whole([subject])


def save_table(stored: Stored, form: str, part: TableName, to: str) -> None:
    subject = checked(stored, "the resource")
    tidy.write(to, form, list(tidy.rows(subject, part)))
    check_whole([subject])


def save_report(subjects: Sequence[Subject], form: str, to: str) -> None:
    from cephbench.cli import report

    if form == "html" and to == "-" and sys.stdout.isatty():
        raise BadInput("redirect stdout, or give --to report.html")
    write_file(to, printable(report.html(subjects) if form == "html" else report.markdown(subjects)).encode())
