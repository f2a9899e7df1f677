"""Fortran statements as text: where they lie, and renaming within them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from portwright.source.files import SourceFile, decode, encode

_DO = re.compile(r"(?:\w+:)?do(\d*),?(?:(\w+)=.*,.*|(?:while|concurrent)\(.*|)")
_LABEL_USES = re.compile(r"(?:^|\))goto(\d+$|\([\d,]+\))|^if\(.*\)(\d+,\d+,\d+)$|[(,](?:\*|err=|end=)(\d+)(?=[,)])")
_NAMED = r"(?:^|\))(?:end(?:do|if|select|block|associate|where|forall)|cycle|exit|else|then|elsewhere|casedefault|)"


@dataclass(slots=True)
class Statement:
    """`text` is in lower case, without blanks, and with a quote for every character of a string.

    `positions` says where each character lies. `start` and `end` take in whole lines, unless a `;` is there.
    """

    start: int
    end: int = 0
    starts_line: bool = True
    ends_line: bool = True
    text: str = ""
    positions: list[int] = field(default_factory=list)
    label: int | None = None
    label_positions: list[int] = field(default_factory=list)

    @property
    def outline(self) -> str:
        """`text` with whatever stands inside brackets hidden."""
        depth, chars = 0, []
        for char in self.text:
            depth -= char in ")]"
            chars.append("." if depth > 0 else char)
            depth += char in "(["
        return "".join(chars)

    @property
    def do(self) -> re.Match[str] | None:
        """For a DO statement, its closing label and its index as groups."""
        return _DO.fullmatch(self.outline) if "do" in self.text else None


def _field(line: str, file: SourceFile) -> tuple[int, int, bool] | None:
    """Where a fixed-form line's code starts and ends, and whether it continues the line before."""
    if tab := re.match(r"[ \d]{0,5}\t([1-9]?)", line):
        return tab.end(), tab.end() + file.columns - 6, bool(tab[1])
    code = line[: file.columns]
    if not code.strip() or code[0] not in " 0123456789" or (code.lstrip()[0] == "!" and code.find("!") != 5):
        return None
    return 6, file.columns, code[5:6] not in ("", " ", "0")


def statements(data: bytes, file: SourceFile) -> list[Statement]:
    """The statements in some whole lines of `file`."""
    found: list[Statement] = []
    quote, continued = "", False
    for match in re.finditer(r"([^\r\n]*)[^\n]*\n?", data.decode("latin-1")):
        line, offset = match[1], match.start()
        if not line.strip() or line[0] == "#":
            continue
        if file.fixed_form:
            if (place := _field(line, file)) is None:
                continue
            first, last, continued = place
        elif line.lstrip()[0] == "!":
            continue
        else:
            lead = re.match(r"\s*&|" if continued else r"\s*\d+(?=\s)|", line)
            first, last = lead.end() if lead else 0, len(line)
        if not (continued and found):
            quote = ""
            digits = [n for n, char in enumerate(line[: min(first, 5) if file.fixed_form else first]) if char.isdigit()]
            label = int("".join(line[n] for n in digits)) if digits else None
            found.append(Statement(offset, label=label, label_positions=[offset + n for n in digits]))
        continued = False
        for position, char in enumerate(line[first:last], offset + first):
            if char == "&" and not file.fixed_form and (not quote or not line[position - offset + 1 :].strip()):
                continued = True
                break
            if quote or char in "'\"":
                quote = "" if char == quote else quote or char
                char = "'"
            elif char == "!":
                break
            elif char == ";":
                found[-1].end, found[-1].ends_line = position, False
                found.append(Statement(position + 1, starts_line=False))
                continue
            if char not in " \t":
                found[-1].text += char.lower()
                found[-1].positions.append(position)
        found[-1].end = match.end()
    return [statement for statement in found if statement.text]


def loop_end(found: list[Statement], first: int) -> int | None:
    """The position in `found` of the statement that closes the DO at `first`."""
    open_labels: list[int | None] = []
    for number, statement in enumerate(found[first:], first):
        if do := statement.do:
            open_labels.append(int(do[1]) if do[1] else None)
        elif statement.label is not None and statement.label in open_labels:
            del open_labels[open_labels.index(statement.label) :]
        elif re.fullmatch(r"enddo\w*", statement.text) and open_labels:
            open_labels.pop()
        if not open_labels:
            return number
    return None


def spare_labels(found: Iterable[Statement]) -> tuple[dict[int, int], dict[int, int]]:
    """Two unused labels for each label of a procedure, the same whichever loop asks."""
    labels = sorted({statement.label for statement in found if statement.label is not None})
    taken = set(labels)
    spares: tuple[dict[int, int], dict[int, int]] = ({}, {})
    for spare in spares:
        for label in labels:
            candidate = label
            while candidate in taken:
                candidate = candidate % 99999 + 1
            taken.add(candidate)
            spare[label] = candidate
    return spares


def rename(code: str, file: SourceFile, labels: Mapping[int, int], names: Mapping[str, str]) -> str:
    """Changes statement labels and construct names, where they are defined and where they are used."""
    changes: list[tuple[list[int], str]] = []
    for statement in statements(encode(code), file):
        text, positions = statement.text, statement.positions
        if statement.label is not None and statement.label in labels:
            changes.append((statement.label_positions, str(labels[statement.label])))
        uses = [use.span(use.lastindex or 0) for use in _LABEL_USES.finditer(text)]
        if do := statement.do:
            uses.append(do.span(1))
        for start, end in uses:
            for use in re.compile(r"\d+").finditer(text, start, end):
                if int(use[0]) in labels:
                    changes.append((positions[use.start() : use.end()], str(labels[int(use[0])])))
        for old, new in names.items():
            named = re.match(rf"({old}):", text) or re.search(rf"{_NAMED}({old})$", statement.outline)
            if named:
                changes.append((positions[named.start(1) : named.end(1)], new))
    return replace(code, file, changes)


def construct_names(code: str, file: SourceFile) -> list[str]:
    matches = (re.match(r"(\w+):(?!:)", statement.text) for statement in statements(encode(code), file))
    return [match[1] for match in matches if match]


def replace(code: str, file: SourceFile, changes: Iterable[tuple[list[int], str]]) -> str:
    """Puts each text in place of the characters at its positions, and keeps the lines within their columns."""
    new: dict[int, str] = {}
    for positions, text in changes:
        new.update(dict.fromkeys(positions, ""))
        new[positions[0]] = text
    lines = []
    for match in re.finditer(r"([^\r\n]*)([^\n]*\n?)", encode(code).decode("latin-1")):
        cells = [new.get(position, char) for position, char in enumerate(match[1], match.start())]
        changed = "".join(cells) != match[1]
        lines.append((_refit(match[1], cells, file) if changed else match[1]) + match[2])
    return decode("".join(lines).encode("latin-1"))


def _refit(old: str, cells: list[str], file: SourceFile) -> str:
    place = _field(old, file) if file.fixed_form else None
    first, last = place[:2] if place else (0, len(old))
    head, code = "".join(cells[:first]), "".join(cells[first:last])
    if place and head != old[:first]:
        if "\t" not in head:
            label = "".join(cells[:5])
            head = (label if len(label) == 5 else label.replace(" ", "").rjust(5)) + old[5]
        else:
            head = head.lstrip(" ")
    room = last - first if place else file.columns
    if len(code) == len(old[first:last]):
        return head + code + old[last:]
    if len(code.rstrip()) <= room:
        return head + code.rstrip()
    # Break after the last change, which is outside any string or comment.
    cut = 1 + max(n for n in range(first, min(last, len(old))) if cells[n] != old[n])
    while len("".join(cells[first:cut])) >= room:
        cut -= 1
    start, rest = "".join(cells[first:cut]), "".join(cells[cut:last])
    if place:
        return f"{head}{start}{file.newline}     &{rest.rstrip()}"
    return start + rest if rest.lstrip()[:1] in ("", "!") else f"{start}&{file.newline}&{rest}"
