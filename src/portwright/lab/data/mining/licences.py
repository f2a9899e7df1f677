"""The licence of a source file."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from portwright.source.saved import saved_text

UNKNOWN = "NOASSERTION"
_SPDX = re.compile(r"SPDX-License-Identifier:[ \t]*(\(*[\w.+-]+\)*(?: +(?:AND|OR|WITH|and|or|with) +\(*[\w.+-]+\)*)*)")
_FILE_NAME = re.compile(r"(?i)(un)?licen[cs]e|copying")
_BSD = "redistribution and use in source and binary forms"
_GNU = r"gnu (?P<kind>lesser |library |affero )?general public license"
_VERSION = r"(?:version |\bv ?)(?P<version>[123](?: [01]\b)?)\b"
_GNU_WITH_VERSION = (
    re.compile(rf"{_VERSION}(?P<rest>[ a-z]{{0,40}}) of the {_GNU}"),
    re.compile(rf"{_GNU}.{{0,80}}?{_VERSION}(?P<rest>.{{0,60}})"),
)
# Every phrase of an entry must be there. Of the BSD licences, the first that fits counts.
_PHRASES = {
    "Apache-2.0": ("apache license version 2 0",),
    "MPL-2.0": ("mozilla public license v 2 0",),
    "BSL-1.0": ("boost software license version 1 0",),
    "BSD-4-Clause": (_BSD, "all advertising materials"),
    "BSD-3-Clause": (_BSD, "endorse or promote"),
    "BSD-2-Clause": (_BSD, "redistributions in binary form"),
    "NCSA": ("permission is hereby granted free of charge", "deal with the software"),
    "MIT": ("permission is hereby granted free of charge", "deal in the software without restriction"),
    "ISC": ("permission to use copy modify and or distribute", "copyright notice and this permission notice"),
    "Unlicense": ("free and unencumbered software released into the public domain",),
    "CC0-1.0": ("cc0 1 0 universal",),
}  # fmt: skip


def licence_in(text: str) -> str:
    """What an SPDX line or the well-known wordings near the start of the text say; or nothing. A licence that is named
    without a version that we know makes it `UNKNOWN`."""
    if found := _SPDX.search(text[:6000]):
        return found[1].removesuffix("--")
    uncommented = re.sub(r"(?m)^[cC] ", "", text[:6000])
    words = " ".join(re.findall(r"[a-z\d]+", uncommented.lower()))
    words = words.replace("mozilla public license version", "mozilla public license v")
    names = [name for name, phrases in _PHRASES.items() if all(phrase in words for phrase in phrases)]
    for weaker in [name for name in names if name.startswith("BSD")][1:]:
        names.remove(weaker)
    if "MPL-2.0" not in names:  # its own text names the GNU licences
        names += [UNKNOWN] * ("mozilla public license" in words) + _gnu_licence(words)
    return _together(names)


def _gnu_licence(words: str) -> list[str]:
    found = filter(None, (each.search(words) for each in _GNU_WITH_VERSION))
    gnu = min(found, key=lambda each: each.start(), default=None)
    if not gnu:
        return [UNKNOWN] * bool(re.search(_GNU, words))
    kind = {"lesser ": "L", "library ": "L", "affero ": "A"}.get(gnu["kind"], "")
    version = f"{gnu['version']} 0"[:3].replace(" ", ".")
    return [f"{kind}GPL-{version}-{'or-later' if 'later' in gnu['rest'] else 'only'}"]


def _together(names: Collection[str]) -> str:
    if UNKNOWN in names:
        return UNKNOWN
    return " AND ".join(f"({name})" if len(names) > 1 and " OR " in name.upper() else name for name in sorted(names))


class Licences:
    """Licence files are looked for from a source's folder up to `top`."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._of_folder = cache(self._search)

    def of(self, file: Path, text: str) -> str:
        """A file that names a GNU licence without its version takes that from the folder, but no other licence."""
        own = licence_in(text)
        if own not in ("", UNKNOWN):
            return own
        shared = self._of_folder(file.parent)
        is_gnu = "GPL" in shared and "mozilla" not in text[:6000].lower()
        return shared if not own or is_gnu else UNKNOWN

    def _search(self, folder: Path) -> str:
        """The nearest files decide, even if their terms are not recognised: vendored code has its own."""
        files = [file for file in sorted(folder.iterdir()) if _FILE_NAME.match(file.name) and file.is_file()]
        if not files:
            return UNKNOWN if folder in (self._top, folder.parent) else self._of_folder(folder.parent)
        return _together({licence_in(_start_of(file)) or UNKNOWN for file in files})


def _start_of(file: Path) -> str:
    with file.open("rb") as opened:
        return saved_text(opened.read(16_000))
