"""Makes the text of users and of other programs fit to show."""

import re

# These include the characters that turn the direction of text round, and so the digits of a figure beside it.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What begins each line that a message quotes from a program.
QUOTE = "> "
_MOST_LINES = 5
_COLOUR = re.compile("\x1b\\[[0-9;]*[mK]")
_CRASH = re.compile("ceph_abort|FAILED ceph_assert")
BAD_OPTION = re.compile("(Could not find|Unrecognized|Can't parse) option|[Ee]rror parsing|[Pp]arse error setting")


def printable(text: str) -> str:
    """Text from a manifest or a cluster must not steer the terminal."""
    return _CONTROL.sub("?", text)


def uncoloured(output: str) -> str:
    return _COLOUR.sub("", output)


def shortened(text: str, most: int) -> str:
    """Cut between two words, since half a word or half a figure would mislead."""
    if len(text) <= most:
        return text
    kept = re.sub(r"\s+\S*\Z", "", text[: most - 3])
    return f"{kept[: most - 4]} ..."


def quoted(output: str, most: int = 900) -> str:
    """The lines that best say why a program has ended, each whole and on a line of its own."""
    lines = [line.strip() for line in uncoloured(output).splitlines() if line.strip()]
    # After a crash, Ceph's last lines are a stack and a dump of its log, and the cause comes before them.
    causes = [line for line in lines if _CRASH.search(line)][:1]
    # After a bad option they speak of an input/output error.
    causes = causes or [line for line in lines if BAD_OPTION.search(line)][:1]
    # Ceph writes an error to its log and to stderr, which are often the same.
    last = list(dict.fromkeys(reversed(lines[-3 * _MOST_LINES :])))[:_MOST_LINES]
    kept: list[str] = []
    for line in causes or last:
        if kept and len(line) + sum(map(len, kept)) > most:
            break
        kept.insert(0, shortened(printable(line), most))
    return "".join(f"\n{QUOTE}{line}" for line in kept)


def followed(message: str, sentence: str) -> str:
    """A sentence after a message. After a quoted line it must begin a line of its own."""
    ends_in_quote = message.rpartition("\n")[2].startswith(QUOTE)
    return f"{message}\n{sentence}" if ends_in_quote else f"{message.removesuffix('.')}. {sentence}"
