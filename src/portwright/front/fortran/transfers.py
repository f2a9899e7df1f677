"""Input and output statements."""

from collections.abc import Iterator, Sequence

from portwright.front.fortran import syntax as s
from portwright.front.fortran.clauses import INSIDE, Clause, NotUnderstoodError
from portwright.front.fortran.expressions import Site
from portwright.front.fortran.structure import TRANSFERS
from portwright.front.fortran.types import category, is_writable
from portwright.ir import tree as t

_RESULTS = ("iostat", "iomsg", "size", "newunit", "id")
_BRANCHES = ("err", "end", "eor")


def _parts(rest: Clause) -> tuple[str, dict[str, Clause], list[Clause]]:
    """The statement's keyword, its specifiers by name, and its items."""
    word, rest = rest.expect(rf"({TRANSFERS})(.*)")
    groups = rest.match(rf"{INSIDE},?(.*)") if word.text not in ("print", "pause") else None
    if groups is None:
        first, *items = rest.split() or [rest]
        return word.text, {"fmt": first}, items
    controls = {}
    for position, (name, value) in enumerate(map(Clause.keyword, groups[0].split())):
        controls[name or ("unit", "fmt")[position > 0]] = value
    return word.text, controls, groups[1].split()


def branch_labels(rest: Clause) -> list[str]:
    return [value.text for name, value in _parts(rest)[1].items() if name in _BRANCHES]


def transfer(site: Site, rest: Clause) -> t.Expr:
    word, controls, items = _parts(rest)
    reads: list[t.Expr] = []
    writes: list[t.Expr] = []
    data = writes if word == "read" else reads
    for name, clause in controls.items():
        group = site.scope.find(clause.text)
        if name in _BRANCHES or clause.text in ("", "*") or clause.text.isdecimal():
            continue
        if group and "namelist" in group.attributes:
            data += [Site(group.scope, site.span).name(member) for member in group.members]
            continue
        value = site.lenient(clause, t.INT)
        is_result = name in _RESULTS or (word == "inquire" and name not in ("unit", "file"))
        is_buffer = word == "write" and name == "unit" and category(value.type) == "text"
        (writes if (is_result or is_buffer) and is_writable(value) else reads).append(value)
    for item in items:
        try:
            for value, is_data in _items(site, [s.parse(item, "Output_Item")]):
                (reads if not is_writable(value) else data if is_data else writes).append(value)
        except NotUnderstoodError as error:
            reads.append(site.opaque(item, str(error)))
    article = "an" if word[0] in "aeiou" else "a"
    return t.Opaque(t.VOID, site.span, f"{article} {word.upper()} statement", t.Effect.IO, tuple(reads), tuple(writes))


def _items(site: Site, items: Sequence[s.Syntax], outer: Site | None = None) -> Iterator[tuple[t.Expr, bool]]:
    """Each item with True, and with False the index of each implied DO, which is written."""
    for item in items:
        if isinstance(item, s.ImpliedDo):
            for bound in map(site.value, item.bounds):
                yield t.Unary(bound.type, site.span, "()", bound), True
            yield (outer or site).value(item.index), False
            yield from _items(site.ranging_over([item.index.clause]), item.items, outer or site)
        else:
            yield site.value(item), True
