"""The table that a probe build shares with the verifier, as native/probe.h lays it out."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import c_double, c_int64, c_uint64
from dataclasses import asdict, dataclass
from enum import IntEnum

VARIABLE = "PW_TABLE"
SKIP, ORIGINAL = -1, 0
_THREAD_COUNTS = _OUTERS = 4


class Finding(IntEnum):
    NONE = 0
    DIFFERS = 1
    CRASHED = 2
    UNSTABLE = 3
    TIMED_OUT = 4


@dataclass(frozen=True)
class Order:
    """`variant` runs until `limit` seconds are spent in the region, and then `fallback`.

    A run may stop once each region with `expected_entries` has had them. With `examine`, that variant is compared
    with the original in forked copies, for about `allowance` seconds; the other fields serve that comparison.
    """

    variant: int = ORIGINAL
    fallback: int = ORIGINAL
    expected_entries: int = 0
    limit: float = 0
    examine: int = 0
    shaken: int = 0
    reorders: bool = False
    reals: int = 0
    perturb: bool = False
    wanted_traces: int = 0
    allowance: float = 0
    entry_seconds: float = 0


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Evidence(ctypes.Structure):
    _fields_ = (
        *_fields(c_int64, "compared changed_bytes traces finding entry threads block_bytes offset width"),
        *_fields(c_uint64, "expected actual"),
        *_fields(c_double, "tolerance deviation"),
    )


class Row(ctypes.Structure):
    _fields_ = (
        *_fields(c_int64, "variant fallback expected_entries"),
        ("limit", c_double),
        *_fields(c_int64, "examine shaken reorders reals perturb wanted_traces"),
        *_fields(c_double, "allowance entry_seconds"),
        *_fields(c_int64, "entries timed_entries nested_entries active cut done traces unforkable"),
        ("outers", c_int64 * _OUTERS),
        *_fields(c_double, "seconds examining"),
        *_fields(c_int64, "operations weighed"),
        *_fields(c_double, "weighed_seconds weighed_bytes"),
        *_fields(Evidence, "captured perturbed"),
    )


class Header(ctypes.Structure):
    _fields_ = (*_fields(c_int64, "count stop_early seed stopped raced"), ("threads", c_int64 * _THREAD_COUNTS))


def pack(count: int, orders: Mapping[int, Order], *, stop_early: bool, threads: Sequence[int], seed: int) -> bytes:
    header = Header(count=count, stop_early=stop_early, seed=seed, threads=tuple(threads[:_THREAD_COUNTS]))
    return b"".join([bytes(header), *(bytes(Row(**asdict(orders.get(k, Order())))) for k in range(count))])


def unpack(data: bytes) -> tuple[Header, list[Row]]:
    starts = range(ctypes.sizeof(Header), len(data), ctypes.sizeof(Row))
    return Header.from_buffer_copy(data), [Row.from_buffer_copy(data, start) for start in starts]


def all_traces(changes: int) -> int:
    """The bits of `Row.traces` for this many changes, as a signed number. Only the first 64 are traced."""
    return (1 << changes) - 1 if changes < 64 else -1
