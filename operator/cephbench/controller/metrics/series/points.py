"""A point as labels."""

from cephbench.api.status.results import PointKey
from cephbench.api.units import format_size, parse_size

_BYTES = "_bytes"
# From the model, so that a new axis cannot make two rows look alike. A size comes twice: to sort by, and to read.
POINT_LABELS = tuple(
    dict.fromkeys(label for axis in PointKey.model_fields for label in (axis.removesuffix(_BYTES), axis))
)
READABLE_POINT_LABELS = tuple(label for label in POINT_LABELS if not label.endswith(_BYTES))


def _exact_size(size: int) -> str:
    short = format_size(size)
    return short if "." not in short and parse_size(short) == size else str(size)


def point_labels(point: PointKey) -> dict[str, str]:
    labels = {}
    for axis in PointKey.model_fields:
        if (value := getattr(point, axis)) is not None:
            labels[axis] = str(value)
            if axis.endswith(_BYTES) and isinstance(value, int):
                labels[axis.removesuffix(_BYTES)] = _exact_size(value)
    return labels
