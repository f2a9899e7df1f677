"""The caches and vector registers of this machine, from which tile sizes start."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from portwright.run.workers import cores

_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30}
_TYPICAL_CACHES = {1: 32 * 2**10, 2: 512 * 2**10, 3: 8 * 2**20}


@dataclass(frozen=True, slots=True)
class Machine:
    """Sizes are in bytes. The first two caches belong to one core, and the third is shared."""

    cores: int
    first_cache: int
    second_cache: int
    third_cache: int
    vector_bytes: int
    vector_registers: int


def _caches() -> dict[int, int]:
    sizes = dict(_TYPICAL_CACHES)
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        with suppress(OSError, ValueError, KeyError, IndexError):
            kind, level, size = ((folder / name).read_text().strip() for name in ("type", "level", "size"))
            if kind != "Instruction":
                sizes[int(level)] = int(size[:-1]) * _UNITS[size[-1]]
    return sizes


def _vectors() -> tuple[int, int]:
    features: set[str] = set()
    with suppress(OSError):
        features = set(Path("/proc/cpuinfo").read_text().split())
    if "avx512f" in features:
        return 64, 32
    if "avx" in features:
        return 32, 16
    return 16, 32 if "asimd" in features else 16


@functools.cache
def this_machine() -> Machine:
    caches = _caches()
    return Machine(cores(), caches[1], caches[2], caches[3], *_vectors())
