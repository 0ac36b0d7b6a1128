"""What makes figures doubtful, or explains them."""

from collections.abc import Iterator, Sequence

from cephbench.api.refusal import listing
from cephbench.cli.report import words
from cephbench.cli.report.document import Section, table
from cephbench.cli.report.material import Entry, Material
from cephbench.protocol.findings import Finding

_KNOWN = {finding.value: finding for finding in Finding}
_MOST_QUOTES = 2


def raised(entries: Sequence[Entry]) -> list[tuple[str, Finding | None, list[Entry]]]:
    """The gravest first. A code from a newer release has no Finding."""
    codes = dict.fromkeys([*_KNOWN, *(code for entry in entries for code in entry.row.findings)])
    found = [(code, _KNOWN.get(code), [e for e in entries if code in e.row.findings]) for code in codes]
    return [each for each in found if each[2]]


def row_numbers(entries: Sequence[Entry]) -> str:
    return f"row{'s' * (len(entries) > 1)} {listing(entry.number for entry in entries)}"


def _evidence(code: str, entries: Sequence[Entry]) -> str:
    quotes = {text: e.number for e in reversed(entries) if (text := (e.row.evidence or {}).get(code))}
    return " ".join(
        f"Row {n}: {text.rstrip('.')}." for text, n in sorted(quotes.items(), key=lambda q: q[1])[:_MOST_QUOTES]
    )


def findings(material: Material) -> Iterator[Section]:
    found = raised(material.entries)
    rows = [
        {
            "finding": code + " (voids)" * bool(finding and finding.voids_row),
            "in": "every row" if len(entries) == len(material.entries) > 1 else row_numbers(entries),
            "meaning": finding.meaning if finding else "Upgrade cephbench to have this explained.",
            "evidence": _evidence(code, entries),
            "next step": finding.next_step if finding else "",
        }
        for code, finding, entries in found
    ]
    slow = [
        {
            "row": str(entry.number),
            "OSD": words.joined(f"osd.{osd.id}", osd.node, osd.device),
            "its own latency": words.latency(osd.latency_microseconds),
            "times its peers'": words.number(osd.ratio_to_peers),
        }
        for entry in material.entries
        for osd in entry.row.slowest_osds or ()
    ]
    voiding = [index for index, (_, finding, _) in enumerate(found) if finding and finding.voids_row]
    if tables := table(rows, rows[0] if rows else (), voiding) + table(slow, ["OSD"], title="Slow OSDs"):
        yield Section("findings", "Findings", tables=tables)
