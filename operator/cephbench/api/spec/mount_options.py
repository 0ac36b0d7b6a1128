"""The options that a CephFS mount may be given. They are sizes, flags and fixed words, and so can name nothing."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cephbench.api.base import Input
from cephbench.api.units import KIB, Size

_PAGE = 4 * KIB


def _whole_pages(size: int) -> int:
    if size % _PAGE:
        raise ValueError(f"the kernel would round {size}: use a multiple of 4Ki")
    return size


def _read_flag(value: object) -> bool:
    if value not in (True, False, "true", "false", ""):
        raise ValueError("must be true or false")
    return value in (True, "true", "")


_Transfer = Annotated[int, Size("4Ki", "64Mi", "the kernel's limits", binary=True), AfterValidator(_whole_pages)]


class MountOptions(Input):
    """By the names of mount.ceph."""

    rasize: Annotated[int, Size("0", "1Gi", binary=True), AfterValidator(_whole_pages)] | None = None
    rsize: _Transfer | None = None
    wsize: _Transfer | None = None
    nocrc: Annotated[bool, BeforeValidator(_read_flag)] = False
    ms_mode: Literal["crc", "secure", "legacy"] | None = Field(default=None, alias="ms_mode")

    @property
    def only_for_the_kernel(self) -> list[str]:
        return [name for name, value in self if value and name != "rasize"]
