"""The series of every resource of one kind, kept as the text that a scrape sends."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.controller.metrics.exposition import Block, pack
from cephbench.controller.metrics.gauge import Gauge, GaugeSample, render

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Entry:
    name: tuple[str, str]
    created_at: str
    version: str
    # None if the status cannot be read.
    blocks: dict[Gauge, Block] | None


class Board:
    def __init__(self, samples_of: Callable[[Json], Iterable[GaugeSample]]) -> None:
        self._samples_of = samples_of
        self._entries: dict[str, _Entry] = {}

    @property
    def uids(self) -> set[str]:
        return set(self._entries)

    @property
    def unreadable(self) -> int:
        return sum(entry.blocks is None for entry in self._entries.values())

    def show(self, body: Json) -> None:
        metadata = body["metadata"]
        uid, version = metadata["uid"], metadata["resourceVersion"]
        if uid in self._entries and self._entries[uid].version == version:
            return
        name = metadata["namespace"], metadata["name"]
        try:
            blocks = {gauge: pack(text) for gauge, text in render(self._samples_of(body))}
        except (ValueError, LookupError, ArithmeticError) as error:
            logger.warning("%s/%s has no metrics, since it cannot be read: %s", *name, error)
            blocks = None
        self._entries[uid] = _Entry(name, metadata["creationTimestamp"], version, blocks)

    def remove(self, uid: str) -> None:
        self._entries.pop(uid, None)

    def shown(self) -> Iterator[tuple[Gauge, Block]]:
        # A name can be in use again before the watch has told of the old resource's end.
        newest = {entry.name: entry for entry in sorted(self._entries.values(), key=lambda entry: entry.created_at)}
        for entry in newest.values():
            yield from (entry.blocks or {}).items()


def page(boards: Iterable[Board]) -> list[Block]:
    """The text format wants all series of a gauge together, under one header."""
    by_gauge: defaultdict[Gauge, list[Block]] = defaultdict(list)
    for board in boards:
        for gauge, block in board.shown():
            by_gauge[gauge].append(block)
    return [block for gauge, own in by_gauge.items() for block in (pack(gauge.header), *own)]
