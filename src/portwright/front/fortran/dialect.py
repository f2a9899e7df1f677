"""What a file's name and gfortran's flags say about how to read it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from portwright.source.files import CompileUnit

UNLIMITED_COLUMNS = 1_000_000
_FIXED_SUFFIXES = (".f", ".for", ".ftn", ".fpp", ".f77")
_RECURSIVE = {"-frecursive", "-fopenmp", "-fopenacc"}
_ZEROS = {"integer": "0", "real": "zero", "logical": "false", "character": "0"}
_PRESET = re.compile(r"-finit-(integer=[-+]?\d+|real=(zero|s?nan|-?inf)|logical=(true|false)|character=\d{1,3})")
_TAKES_A_VALUE = ("-I", "-D", "-U", "-x", "-isystem", "-iquote")


@dataclass(frozen=True, slots=True)
class Dialect:
    """`macros` lists the -D and -U flags in order; `promotions` maps a type and kind to the kind really used.

    `presets` has the values of the -finit flags, by the word after `-finit-`. gfortran keeps a local array of
    more than `stack_bytes` in static memory.
    """

    fixed_form: bool
    columns: int
    pads_lines: bool
    backslash_escapes: bool
    preprocessed: bool
    include_folders: tuple[Path, ...]
    macros: tuple[str, ...]
    openmp: bool
    debug_lines: bool
    saves_locals: bool
    aligns_commons: bool
    integer_kind: int
    real_kind: int
    double_kind: int
    promotions: Mapping[tuple[str, int], int]
    presets: Mapping[str, str]
    stack_bytes: float


def dialect_of(unit: CompileUnit) -> Dialect:
    flags = joined_flags(unit.flags)

    def last(pattern: str) -> str | None:
        return next((found[1] for flag in reversed(flags) if (found := re.fullmatch(pattern, flag))), None)

    def switch(on: str, off: str, default: bool) -> bool:
        chosen = last(f"({on}|{off})")
        return default if chosen is None else chosen == on

    suffix, language = unit.path.suffix, last(r"-x(f\d\d.*)")
    fixed = switch("-ffixed-form", "-ffree-form", suffix.lower() in _FIXED_SUFFIXES or "f77" in (language or ""))
    length = last(rf"-f{'fixed' if fixed else 'free'}-line-length-(\d+|none)") or ("72" if fixed else "132")
    wants_cpp = language.endswith("cpp-input") if language else suffix.startswith(".F") or suffix == ".fpp"
    real_kind = int(last(r"-fdefault-real-(8|10|16)") or 4)
    promotions = [re.fullmatch(r"-f(real|integer)-(\d+)-\1-(\d+)", flag) for flag in flags]
    return Dialect(
        fixed_form=fixed,
        columns=UNLIMITED_COLUMNS if length in ("none", "0") else int(length),
        pads_lines=length not in ("none", "0") and switch("-fpad-source", "-fno-pad-source", True),
        backslash_escapes=switch("-fbackslash", "-fno-backslash", False),
        preprocessed=switch("-cpp", "-nocpp", wants_cpp),
        include_folders=tuple(
            Path(found[1]) for flag in flags if (found := re.fullmatch(r"-(?:I|isystem|iquote)(.+)", flag))
        ),
        macros=tuple(flag for flag in flags if flag.startswith(("-D", "-U"))),
        openmp=switch("-fopenmp", "-fno-openmp", False),
        debug_lines="-fd-lines-as-code" in flags,
        saves_locals=not switch("-fautomatic", "-fno-automatic", True),
        aligns_commons=switch("-falign-commons", "-fno-align-commons", True),
        integer_kind=8 if "-fdefault-integer-8" in flags else 4,
        real_kind=real_kind,
        double_kind=8 if real_kind == 4 or "-fdefault-double-8" in flags else 16,
        promotions={(found[1], int(found[2])): int(found[3]) for found in promotions if found},
        presets=_presets(flags),
        stack_bytes=float(last(r"-fmax-stack-var-size=(\d+)") or ("inf" if _RECURSIVE & set(flags) else 65536)),
    )


def _presets(flags: list[str]) -> dict[str, str]:
    presets: dict[str, str] = {}
    for flag in flags:
        if flag == "-finit-local-zero":
            presets |= _ZEROS
        elif flag == "-finit-derived":
            presets["derived"] = "true"
        elif found := _PRESET.fullmatch(flag.lower()):
            name, _, value = found[1].partition("=")
            presets[name] = value
    return presets


def joined_flags(flags: tuple[str, ...]) -> list[str]:
    words = iter(flags)
    return [word + next(words, "") if word in _TAKES_A_VALUE else word for word in words]
