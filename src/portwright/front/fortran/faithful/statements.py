"""Executable statements and constructs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from portwright.front.fortran.clauses import GROUP, INSIDE, NAME, Clause, NotUnderstoodError
from portwright.front.fortran.declarations import declare_all
from portwright.front.fortran.faithful import actions, comments, expressions, openmp, specifications, symbols, transfers
from portwright.front.fortran.faithful.conversions import convert
from portwright.front.fortran.faithful.labels import targets
from portwright.front.fortran.faithful.presets import with_presets
from portwright.front.fortran.faithful.table import Site
from portwright.front.fortran.scanner import Statement
from portwright.front.fortran.structure import TYPE, Node, classify, descend
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import declared, family, integer, rebuilt, var, walk

ENTRY_LABELS = 100_000  # past Fortran's own


@dataclass(slots=True)
class _Construct:
    written: str
    name: str
    is_loop: bool
    left: bool = False


@dataclass(slots=True)
class Statements:
    """Reads one procedure's body. The ENTRY statements, in order, get the labels from ENTRY_LABELS."""

    site: Site
    nodes: list[Node]
    formats: dict[int, str] = field(default_factory=dict)
    assigned: list[int] = field(default_factory=list)
    open: list[_Construct] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    directives: list[Callable[[], None]] = field(default_factory=list)
    entries: int = 0

    def read(self, code: list[Node], end: Statement) -> f.Body:
        for node in descend(self.nodes):
            if node.kind == "format" and node.statement.label:
                self.formats[int(node.statement.label)] = transfers.format_text(node.statement)
            self.assigned += map(int, re.findall(r"(?:^|\))assign(\d+)to[a-z][\w$]*$", node.statement.text))
        self.assigned = [label for label in dict.fromkeys(self.assigned) if label not in self.formats]
        body = (*self.body(code), *self._opening(end))
        # Last, since an implicitly typed variable exists only once a statement has used it.
        for resolve in self.directives:
            resolve()
        return body

    def body(self, nodes: list[Node]) -> list[f.Stmt]:
        made: list[f.Stmt] = []
        for node in nodes:
            made += self._opening(node.statement)
            with self.site.table.noting(node.statement.span):
                made += openmp.guarded(self.site, node, self._statement(node))
            if not node.end:
                made += comments.after(node.statement)
        return made

    def _opening(self, statement: Statement, labelled: bool = True) -> list[f.Stmt]:
        """The comments, directives and label before a statement."""
        made = comments.before(statement)
        for mark in statement.marks:
            if mark.kind == "openmp" and not mark.text.startswith(("!$", "threadprivate")):
                names: dict[str, tuple[f.Variable, ...]] = {}
                values: dict[str, f.Expr] = {}
                self.directives.append(partial(openmp.resolve, self.site, mark.span, mark.text, names, values))
                made.append(f.Directive(mark.span, mark.text, names, values))
            elif mark.kind == "pragma" or (mark.text.startswith("!$") and not self.site.dialect.openmp):
                made.append(f.Comment(mark.span, " " + mark.text))
        if len({stmt.span.file for stmt in made}) == 1:
            made.sort(key=lambda stmt: stmt.span.start)
        return made + self._label(statement) * labelled

    def _label(self, statement: Statement) -> list[f.Stmt]:
        return [f.Label(statement.span, int(statement.label))] if statement.label else []

    def _statement(self, node: Node) -> list[f.Stmt]:
        construct = _CONSTRUCTS.get(node.kind)
        if construct is None:
            return self._simple(node)
        is_loop = node.kind == "do"
        index = re.match(rf"\d*,?({NAME})=", node.rest.text)
        own = _Construct(node.name, self._unique(node.name or (f"{index[1]}_loop" if index else "loop")), is_loop)
        self.open.append(own)
        try:
            made = construct(self, node)
        finally:
            self.open.pop()
        if own.left and not is_loop:
            made = [f.Block(node.statement.span, own.name, tuple(made))]
        return made + (self._label(node.end) if node.end and not is_loop else [])

    def _unique(self, wish: str) -> str:
        wish = wish.replace("$", "_")
        name = next(
            name for number in range(1, 10**6) if (name := wish + f"_{number}" * (number > 1)) not in self.names
        )
        self.names.add(name)
        return name

    def _simple(self, node: Node) -> list[f.Stmt]:
        site, rest, span = self.site, node.rest, node.statement.span
        match node.kind:
            case "one-line if":
                return self._one_line_if(rest)
            case "one-line where":
                mask, action = rest.expect(rf"{INSIDE}(.*)")
                return [f.Where(span, expressions.read(site, mask), tuple(self._simple(classify(action))))]
            case "one-line forall":
                header, action = rest.expect(rf"{INSIDE}(.*)")
                return [self._forall(header, lambda: self._simple(classify(action)))]
            case "transfer":
                return [transfers.transfer(site, rest, self.formats)]
            case "goto":
                return [self._goto(rest)]
            case "exit" | "cycle":
                found = (one for one in reversed(self.open) if (one.written == rest.text if rest else one.is_loop))
                if (target := next(found, None)) is None:
                    raise NotUnderstoodError(f"{node.kind.upper()} outside its construct")
                target.left = True
                return [f.Exit(span, target.name) if node.kind == "exit" else f.Cycle(span, target.name)]
            case "entry":
                self.entries += 1
                return [f.Label(span, ENTRY_LABELS + self.entries)]
            case "continue" | "format" | "data" | "namelist":
                return []
        return actions.action(site, node)

    def _one_line_if(self, rest: Clause) -> list[f.Stmt]:
        site, span = self.site, rest.statement.span
        condition, action = rest.expect(rf"{INSIDE}(.*)")
        value = expressions.read(site, condition)
        if not (labels := action.match(r"(\d+),(\d+),(\d+)")):
            return [f.If(span, value, tuple(self._simple(classify(action))))]
        below, equal, above = (int(label.text) for label in labels)

        def test(operator: str, label: int, otherwise: f.Stmt) -> f.Stmt:
            is_difference = isinstance(value, f.Binary) and value.op == "-" and family(value.type) == "integer"
            sides = [value.left, value.right] if is_difference and isinstance(value, f.Binary) else [value, integer(0)]
            condition = expressions.operation(site, operator, sides)
            return f.If(span, condition, (f.Goto(span, label),), (otherwise,))

        if len({below, equal, above}) < 3:
            operator, label, other = (
                ("<=", below, above)
                if below == equal
                else ("<", below, above)
                if equal == above
                else ("==", equal, above)
            )
            return [test(operator, label, f.Goto(span, other))]
        first: list[f.Stmt] = []
        if any(isinstance(part, f.Call) for part in walk(value)):  # evaluated once
            held = f.Variable("tested", value.type, site.scope.procedure.key, span)
            first, value = [f.Declare(span, held), f.Assign(span, var(held), value)], var(held)
        made = test("<", below, test("==", equal, f.Goto(span, above)))
        return [f.Block(span, self._unique("test"), (*first, made))] if first else [made]

    def _goto(self, rest: Clause) -> f.Stmt:
        span = rest.statement.span
        if rest.text.isdecimal():
            return f.Goto(span, int(rest.text))
        if computed := rest.match(rf"{INSIDE},?(.+)"):
            value = expressions.whole_number(self.site, expressions.read(self.site, computed[1]))
            choices = [(place, int(label.text)) for place, label in enumerate(computed[0].split(), 1)]
        else:
            value = expressions.name(self.site, rest.expect(rf"({NAME})(?:,?{GROUP})?")[0])
            listed = [int(label) for label in re.findall(r"[(,](\d+)", rest.text)]
            choices = [(label, label) for label in dict.fromkeys(listed or self.assigned)]
        by_label: dict[int, list[f.Expr]] = {}
        for number, label in choices:
            by_label.setdefault(label, []).append(f.Constant(value.type, 0, number))
        return f.Select(span, value, tuple(f.Case(tuple(own), (f.Goto(span, to),)) for to, own in by_label.items()))

    def _arm(self, node: Node, place: int) -> f.Body:
        """The statements of a construct's part; place 0 is the first, before any arm."""
        parts = [node, *node.arms]
        closer = parts[place + 1].statement if place + 1 < len(parts) else node.end
        assert closer
        made = comments.after(parts[place].statement) + self.body(parts[place].body)
        return tuple(made + self._opening(closer, labelled=False))

    def _if(self, node: Node) -> list[f.Stmt]:
        """Also WHERE, which has the same shape."""
        parts = []
        for place, part in enumerate([node, *node.arms]):
            test = part.rest.match(rf"{INSIDE}.*")
            parts.append((part, expressions.read(self.site, test[0]) if test else None, self._arm(node, place)))
        made: f.Body = ()
        for part, condition, body in reversed(parts):
            kind = f.If if node.kind == "if" else f.Where
            made = (kind(part.statement.span, condition, body, made),) if condition else body
        return list(made)

    def _select(self, node: Node) -> list[f.Stmt]:
        value = expressions.read(self.site, node.rest.expect(INSIDE)[0])
        leading = self._arm(node, 0)
        cases = []
        for place, arm in enumerate(node.arms, 1):
            values: list[f.Expr | f.Triplet] = []
            for item in (arm.rest.match(rf"{INSIDE}.*") or [arm.rest.cut(0, 0)])[0].split():
                ends = [
                    convert(expressions.read(self.site, end), value.type) if end else None for end in item.split(":")
                ]
                values.append(f.Triplet(ends[0], ends[1], None) if len(ends) == 2 or ends[0] is None else ends[0])
            cases.append(f.Case(tuple(values), self._arm(node, place)))
        kept = [replace(stmt, trailing=False) for stmt in leading if isinstance(stmt, f.Comment)]
        return [*kept, f.Select(node.statement.span, value, tuple(cases))]

    def _do(self, node: Node) -> list[f.Stmt]:
        span, name = node.statement.span, self.open[-1].name
        control = node.rest.expect(r"\d*,?(.*)")[0]
        if not control or (test := control.match(rf"while{INSIDE}")):
            return [
                f.While(
                    span, name, expressions.read(self.site, test[0]) if control and test else None, self._turn(node)
                )
            ]
        if header := control.match(rf"concurrent{INSIDE}"):
            loop = self._forall(header[0], lambda: list(self._turn(node)))
            body = (f.If(span, loop.mask, loop.body),) if loop.mask else loop.body
            for place, one in enumerate(loop.ranges):
                body = (
                    f.Do(span, self._unique(name) if place else name, one.index, one.start, one.stop, one.step, body),
                )
            return [
                f.Block(span, self._unique("concurrent"), (*(f.Declare(span, one.index) for one in loop.ranges), *body))
            ]
        written, bounds = control.expect(rf"({NAME})=(.*)")
        index = declared(expressions.name(self.site, written))
        if index is None:
            raise control.unreadable()
        start, stop, *step = (convert(expressions.read(self.site, one), index.type) for one in bounds.split())
        return [f.Do(span, name, index, start, stop, step[0] if step else None, self._turn(node))]

    def _turn(self, node: Node) -> f.Body:
        assert node.end
        last = node.body[-1] if node.body else None
        made = comments.after(node.statement) + self.body(node.body)
        if not last or node.end not in (last.statement, last.end):
            return (*made, *self._opening(node.end))
        if last.kind != "do":
            return tuple(made)
        # Loops that share their last statement: from outside the inner loop, its label means this loop's next turn.
        label, name = int(node.end.label), self.open[-1].name

        def cycling(stmt: Any) -> Any:
            return f.Cycle(stmt.span, name) if isinstance(stmt, f.Goto) and stmt.label == label else stmt

        return (*(rebuilt(stmt, cycling) if label in targets(stmt) else stmt for stmt in made[:-1]), made[-1])

    def _forall(self, header: Clause, read_body: Callable[[], list[f.Stmt]]) -> f.Forall:
        typed = header.match(rf"({TYPE})::(.*)")
        of = symbols.type_from(self.site, typed[0]) if typed else None
        ranges, names, mask = [], [], None
        for item in (typed[1] if typed else header).split():
            if groups := item.match(rf"({NAME})=(?!=)(.*:.*)"):
                index = expressions.own_index(self.site, groups[0], of)
                start, stop, *step = (
                    convert(expressions.read(self.site, one), index.type) for one in groups[1].split(":")
                )
                ranges.append(f.Range(index, start, stop, step[0] if step else None))
                names.append((groups[0], index))
            else:
                mask = item
        with self._inside(self.site.binding(names)):
            condition = expressions.read(self.site, mask) if mask else None
            return f.Forall(header.statement.span, tuple(ranges), condition, tuple(read_body()))

    def _forall_construct(self, node: Node) -> list[f.Stmt]:
        return [self._forall(node.rest.expect(INSIDE)[0], lambda: list(self._arm(node, 0)))]

    @contextmanager
    def _inside(self, site: Site) -> Iterator[None]:
        outer, self.site = self.site, site
        try:
            yield
        finally:
            self.site = outer

    def _alias(self, name: Clause, value: f.Expr, of: f.Type) -> f.Variable:
        dims = tuple(f.Dim(None, None) for _ in range(value.rank))
        shape: Any = "assumed-shape" if dims else "scalar"
        owner, span = self.site.scope.procedure.key, name.statement.span
        return f.Variable(name.spelled, of, owner, span, dims, shape, frozenset(("associate",)))

    def _associate(self, node: Node) -> list[f.Stmt]:
        pairs = [item.expect(rf"({NAME})=>(.*)") for item in node.rest.expect(INSIDE)[0].split()]
        values = [expressions.read(self.site, value) for _, value in pairs]
        names = [(name, self._alias(name, value, value.type)) for (name, _), value in zip(pairs, values, strict=True)]
        with self._inside(self.site.binding(names)):
            bound = tuple((variable, value) for (_, variable), value in zip(names, values, strict=True))
            return [f.Associate(node.statement.span, bound, self._arm(node, 0))]

    def _select_type(self, node: Node) -> list[f.Stmt]:
        if "selectrank" in node.statement.text:
            raise NotUnderstoodError("SELECT RANK")
        *renamed, written = node.rest.expect(INSIDE)[0].split("=>")
        selector, name = expressions.read(self.site, written), renamed[0] if renamed else written
        guards = []
        for place, arm in enumerate(node.arms, 1):
            of = None
            if groups := arm.rest.match(rf"(type|class)is{INSIDE}.*"):
                derived = self.site.scope.find_type(groups[1].text)
                is_class = groups[0].text == "class"
                of = symbols.record_type(derived, is_class) if derived else symbols.type_from(self.site, groups[1])
            variable = self._alias(name, selector, of or selector.type)
            with self._inside(self.site.binding([(name, variable)])):
                guards.append(f.Guard(of, variable, self._arm(node, place)))
        return [f.SelectType(node.statement.span, selector, tuple(guards))]

    def _block(self, node: Node) -> list[f.Stmt]:
        assert node.end
        site = self.site.at(self.site.scope.nested(f"block{node.statement.span.line}"))
        code = specifications.executable(node.body, declare_all(site.scope, node.body))
        with self._inside(site):
            body = [*self.body(code), *self._opening(node.end, labelled=False)]
        declarations, data = specifications.read(site, node.body, code)
        if data or site.scope.commons or site.scope.equivalences:
            raise NotUnderstoodError("DATA for part of a variable, or shared storage, in a BLOCK construct")
        declarations, first = with_presets(site, declarations, data, tuple(body))
        return [f.Block(node.statement.span, self._unique("block"), (*declarations, *first, *body))]


_CONSTRUCTS: dict[str, Callable[[Statements, Node], list[f.Stmt]]] = {
    "if": Statements._if,
    "where": Statements._if,
    "select": Statements._select,
    "do": Statements._do,
    "forall": Statements._forall_construct,
    "associate": Statements._associate,
    "select type": Statements._select_type,
    "block": Statements._block,
}
