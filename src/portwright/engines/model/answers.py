"""From a model's answer to files: fenced blocks that hold whole functions or whole files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from portwright.engines.model.outlines import Piece, bare, c_declarations, c_declared_names, outside, pieces
from portwright.source.files import Language
from portwright.source.includes import HEADERS, language_of

LONGEST_ANSWER = 2**20

_FENCE = re.compile(r"(?m)^([ \t]*)(`{3,}|~{3,})([^\n`]*)\n((?s:.*?))^[ \t]*\2[`~]*[ \t]*$")
_FILE_NAME = re.compile(r"[\w./+-]*\w\.[A-Za-z][\w+]*")
_NOT_CODE = re.compile(r"(?i)(ba|z)?sh|shell|console|output|make(file)?|cmake|json|toml|ya?ml|diff|markdown|md")
_INCLUDE = re.compile(r"(?m)^[ \t]*#[ \t]*include\b")
_SUFFIXES = {"cuda": ".cu", "cpp": ".cpp", "cpu": ".cpp"}


class AnswerError(Exception):
    """The answer cannot be made into files. The message is for the model."""


@dataclass(frozen=True)
class Block:
    """`name` is the file that the answer gives for it, if any."""

    name: str
    code: str


def code_blocks(answer: str) -> list[Block]:
    """Closed fences only, without those of shell commands or output, or in a reasoning model's thoughts."""
    text = answer.replace("\r\n", "\n").rpartition("</think>")[2]
    blocks = []
    for fence in _FENCE.finditer(text):
        indent, _, label, code = fence.groups()
        if code.strip() and not _NOT_CODE.fullmatch(label.strip()):
            before = text[: fence.start()].rstrip().rpartition("\n")[2]
            first = re.match(r"\s*(//|/\*|!)\s*(?i:file(name)?:\s*)?(\S+)\s*(\*/)?\n", code)
            places = (label, before * (len(before.split()) <= 3), first[3] if first else "")
            names = (name for place in places for name in _FILE_NAME.findall(place) if _is_code(Path(name)))
            blocks.append(Block(next(names, ""), re.sub(rf"(?m)^{indent}", "", code)))
    return blocks


def _is_code(name: Path) -> bool:
    return bool(language_of(name)) or name.suffix in HEADERS


def _is_fortran(name: Path) -> bool:
    return language_of(name) is Language.FORTRAN


def ported_name(name: Path, target: str) -> Path:
    """The suffix changes only with the language."""
    changes = {"cuda": bool(language_of(name)), "cpp": _is_fortran(name), "cpu": name.suffix == ".cu"}
    return name.with_suffix(_SUFFIXES[target]) if changes.get(target) else name


def apply_answer(answer: str, files: Mapping[Path, bytes], target: str) -> dict[Path, bytes]:
    """The files that the answer changes or adds, under their names in the port. It may change only `files`."""
    if len(answer) > LONGEST_ANSWER:
        raise AnswerError(f"the answer is longer than {LONGEST_ANSWER:,} characters")
    if not (blocks := code_blocks(answer)):
        raise AnswerError("the answer has no closed, fenced block of code")
    texts = {name: data.decode(errors="surrogateescape").replace("\r\n", "\n") for name, data in files.items()}
    written: dict[Path, str] = {}
    for block in blocks:
        name = _home(block, texts, target)
        if name is None:
            continue
        is_new = name not in texts or (target == "cpp" and _is_fortran(name))
        is_whole = is_new or _is_whole(block.code, texts[name], _is_fortran(name))
        written[name] = block.code if is_whole else _spliced(block.code, written.get(name, texts[name]), name)
    if not written:
        raise AnswerError("no block holds a whole function of the program, or a whole file; name each block's file")
    return {
        ported_name(name, target) if name in files else name: _as_saved(text, files.get(name, b""))
        for name, text in written.items()
    }


def _as_saved(text: str, before: bytes) -> bytes:
    uses_crlf = 2 * before.count(b"\r\n") > before.count(b"\n")
    return (text.replace("\n", "\r\n") if uses_crlf else text).encode(errors="surrogateescape")


def _home(block: Block, texts: Mapping[Path, str], target: str) -> Path | None:
    """The file that a block belongs to, or None for a fragment."""
    named = Path(block.name)
    if named.is_absolute() or ".." in named.parts:
        raise AnswerError(f"{block.name} lies outside the program")
    sources = [name for name in texts if language_of(name)]
    alike = [name for name in texts if named.name in (name.name, ported_name(name, target).name)]
    alike = [name for name in alike if named in (name, ported_name(name, target))] or alike
    if block.name and not alike and named.suffix in HEADERS:
        return named
    fortran = target != "cpp" and any(map(_is_fortran, alike or sources))
    readings = {False, fortran} if not alike else {fortran}
    defined = {piece.name.lower() for reading in readings for piece in pieces(block.code, reading)}
    if alike:
        return alike[0] if defined or not language_of(alike[0]) or target == "cpp" else None

    def shared(name: Path) -> int:
        own = pieces(texts[name], _is_fortran(name))
        return len(defined & {*(piece.name.lower() for piece in own), *("main" for piece in own if piece.is_main)})

    best = max(texts, key=lambda name: (shared(name), name in sources))
    return best if shared(best) or (defined and len(sources) == 1) else None


def _is_whole(code: str, text: str, fortran: bool) -> bool:
    """Whether the block can stand without anything else that the file has."""
    new, old = pieces(code, fortran), pieces(text, fortran)
    names = {piece.name for piece in new}
    used = set(re.findall(r"\w+", bare(code.lower() if fortran else code, fortran)))
    missing = [piece for piece in old if piece.name not in names and piece.inside is None]
    if any(piece.is_main for piece in old) and any(piece.is_main for piece in new):
        missing = [piece for piece in missing if piece.name in used]
    if missing or fortran:
        return not missing
    lost = c_declared_names(outside(text, old)) - c_declared_names(outside(code, new))
    return not lost & used and (bool(_INCLUDE.search(code)) or not _INCLUDE.search(text))


def _spliced(code: str, text: str, name: Path) -> str:
    """Each function replaces its namesake. New ones, and new declarations, go before the first that does."""
    fortran = _is_fortran(name)
    new, old = pieces(code, fortran), pieces(text, fortran)
    # A module that lacks some of its procedures only wraps those that changed.
    wrappers = {each.inside for each in old if each.inside and each.name not in {piece.name for piece in new}}
    wrappers &= {piece.inside for piece in new}
    new = [piece for piece in new if piece.name not in wrappers and piece.inside in (None, *wrappers)]
    edits: dict[Piece, str] = {}
    added = []
    for piece in new:
        twins = [each for each in old if each.name == piece.name and each not in edits]
        head = code[piece.start : piece.end].partition("{")[0].split()
        twins.sort(key=lambda each: text[each.start : each.end].partition("{")[0].split() != head)
        if twins:
            edits[twins[0]] = code[piece.start : piece.end]
        else:
            added.append(code[piece.start : piece.end])
    if not edits:
        raise AnswerError(f"{new[0].name if new else 'a block'} replaces no function of {name}; keep the names")
    around = [] if fortran else _fresh(c_declarations(outside(code, new)), c_declarations(outside(text, old)))
    includes = [line for line in around if _INCLUDE.match(line)]
    first = min(edits, key=lambda piece: piece.start)
    parts = [edits[first], *added] if fortran else [*(x for x in around if x not in includes), *added, edits[first]]
    edits[first] = "\n\n".join(parts)
    for piece in sorted(edits, key=lambda piece: -piece.start):
        text = text[: piece.start] + edits[piece] + text[piece.end :]
    top = _top(text)
    return text[:top] + "".join(f"{line}\n" for line in includes) + text[top:]


def _fresh(new: list[str], old: list[str]) -> list[str]:
    known = {"".join(line.split()) for line in old if not re.match(r"#\s*(if|el|endif)", line)}
    return [line for line in new if "".join(line.split()) not in known]


def _top(text: str) -> int:
    """Where an include can go: before the first include or conditional, and so after feature macros."""
    start = int(text.startswith("\ufeff"))
    first = re.search(r"(?m)^[ \t]*#[ \t]*(include|if)", bare(text, False))
    return first.start() if first else start
