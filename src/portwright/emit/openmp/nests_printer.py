"""Restructured loops as C or Fortran text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from portwright.analysis.scop import Statement
from portwright.emit.openmp.nests_bounds import Printer, Sum
from portwright.emit.openmp.nests_source import LOCAL, Quote
from portwright.emit.openmp.nests_tree import (
    Bind,
    Buffers,
    Carry,
    Code,
    Copies,
    Custom,
    For,
    Hold,
    Nests,
    Original,
    Parts,
    Run,
    Team,
    Variable,
    When,
    Wrap,
    code_in,
)
from portwright.emit.site import Site
from portwright.emit.writer import FortranWriter, Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_type

_LONG_HEADER = 70
_MERGE = "Threads add their parts in turn, so every run gives the same result."
_TIE = "\x01"  # a blank at which no line is folded, so that the tuner finds `name = value`


@dataclass
class NestPrinter(ABC):
    """A `traced` text has no thresholds, and reports that many changes."""

    site: Site
    writer: Writer
    bounds: Printer
    quotes: Mapping[Statement, Quote]
    traced: int = 0
    _seen: set[Statement] = field(default_factory=set)

    def text(self, nests: Nests, summary: str) -> str:
        self.writer.comment(summary)
        self.writer.comment("portwright: skip (restructured)")
        with self._scope(nests):
            for change in range(self.traced):
                self.writer.trace(change)
            self._outermost(nests.code)
            # A statement that never runs still has its comments.
            for statement, quote in self.quotes.items():
                self._comments(quote.after if statement in self._seen else quote.before + quote.after)
        return self.writer.text().replace(_TIE, " ")

    def _outermost(self, nodes: tuple[Code, ...]) -> None:
        self.write(nodes)

    def write(self, nodes: Iterable[Code]) -> None:
        for node in nodes:
            match node:
                case For():
                    self._directives(node)
                    self._for(node)
                case When():
                    self._when(node)
                case Bind():
                    self._bind(node)
                case Hold():
                    self._hold(node)
                case Run():
                    self._run(node)
                case Original():
                    self._original(node)
                case Buffers() | Carry():
                    self._buffered(node)
                case Team() | Copies() | Parts() | Wrap():
                    self._declaring(node)
                case Custom():
                    node.write(self)

    def _run(self, run: Run) -> None:
        quote = self.quotes[run.statement]
        if run.statement not in self._seen:
            self._comments(quote.before)
        elif quote.labels:
            raise UnprintableError("a statement with labels that must be written twice")
        self._seen.add(run.statement)
        self._statement(run, quote)

    def _directives(self, loop: For) -> None:
        words, clauses, simd = [], [], loop.simd
        if (threads := loop.threads) and (self.traced or threads.factors or not threads.least):
            words.append("parallel do" if self.site.fortran else "parallel for")
            # After `parallel do simd`, gfortran 12 has every thread store the index's last value.
            simd = simd and not self.site.fortran
            clauses += [f"collapse({threads.collapse})"] * (threads.collapse > 1)
            clauses += ["ordered"] * threads.ordered
            clauses.append(f"schedule({threads.schedule})")
            if threads.factors and threads.least and not self.traced:
                product = " * ".join(self._operand(factor) for factor in threads.factors)
                product = f"1.0 * {product}" if len(threads.factors) > 1 else product
                clauses.append(f"if({'parallel: ' * simd}{product} > {threads.least})")
        if simd:
            words.append("simd")
        if not words:
            return
        if private := dict.fromkeys(self._private(loop)):
            clauses.insert(0, f"private({', '.join(private)})")
        if loop.reduction:
            clauses.append("reduction({}:{})".format(*loop.reduction))
        self.writer.directive(" ".join(words + clauses))

    def _private(self, loop: For) -> Iterator[str]:
        """What the loop's body assigns, and is declared outside it."""
        for node in code_in(loop.body):
            if isinstance(node, Run):
                yield from (var.name for var in node.statement.private)
            else:
                outside = self.site.fortran or (isinstance(node, For) and node.outlives)
                hides = isinstance(node, Bind | Copies)
                yield from (v.name for v in _assigned(node) if outside or (v.existing and not hides))

    def _operand(self, value: Sum) -> str:
        text = self.bounds.text(value)
        return f"({text})" if len(value.terms) > 1 else text

    def _type(self, variable: Variable) -> str:
        if variable.type is None:
            return f"integer({self.bounds.kind})" if self.site.fortran else "long"
        return print_type(variable.type, self.site.language)

    def _paste(self, lines: Iterable[str]) -> None:
        self.writer.paste(self.site.file.newline.join(lines))

    @abstractmethod
    @contextmanager
    def _scope(self, nests: Nests) -> Iterator[None]: ...

    @abstractmethod
    def _for(self, loop: For) -> None: ...

    @abstractmethod
    def _when(self, when: When) -> None: ...

    @abstractmethod
    def _bind(self, bind: Bind) -> None: ...

    @abstractmethod
    def _hold(self, hold: Hold) -> None: ...

    @abstractmethod
    def _original(self, original: Original) -> None: ...

    @abstractmethod
    def _buffered(self, node: Buffers | Carry) -> None: ...

    @abstractmethod
    def _declaring(self, node: Team | Copies | Parts | Wrap) -> None: ...

    @abstractmethod
    def _statement(self, run: Run, quote: Quote) -> None: ...

    @abstractmethod
    def _comments(self, comments: Iterable[str]) -> None: ...


def _values(constants: Mapping[str, int]) -> str:
    return ", ".join(f"{name}{_TIE}={_TIE}{value}" for name, value in constants.items())


class CPrinter(NestPrinter):
    @contextmanager
    def _scope(self, nests: Nests) -> Iterator[None]:
        with self.writer.nested("{", "}"):
            if nests.sizes:
                self.writer.line(f"const long {_values(nests.sizes)};")
            if nests.groups:
                self.writer.line(f"enum {{ {_values(nests.groups)} }};")
            for index in dict.fromkeys(n.index for n in code_in(nests.code) if isinstance(n, For) and n.outlives):
                self.writer.line(f"{self._type(index)} {index.name};")
            yield

    def _outermost(self, nodes: tuple[Code, ...]) -> None:
        self._inside_braces(nodes)

    def _body(self, opening: str, body: tuple[Code, ...]) -> None:
        match body:
            case (For(),):
                bare = True
            case (Run(statement=statement),):
                bare = len(statement.nodes) == 1 and isinstance(statement.nodes[0], t.Eval)
            case _:
                bare = False
        with self.writer.nested(opening, "") if bare else self.writer.nested(f"{opening} {{", "}"):
            self._inside_braces(body)

    def _inside_braces(self, body: tuple[Code, ...]) -> None:
        """A lone child that declares something needs no braces of its own."""
        match body:
            case (Bind() as bind,):
                for variable, value in bind.values:
                    self.writer.line(f"const {self._type(variable)} {variable.name} = {self.bounds.text(value)};")
                self._inside_braces(bind.body)
            case (Hold() as hold,):
                target = hold.part or self.quotes[hold.statement].target
                self.writer.line(f"{self._type(hold.local)} {hold.local.name} = {target};")
                self.write(hold.body)
                self.writer.line(f"{target} = {hold.local.name};")
            case (Buffers() as buffers,):
                for buffer in buffers.arrays:
                    self.writer.line(f"{self._type(buffer)} {buffer.name}[{buffers.length}];")
                self.write(buffers.body)
            case (Carry(body=(Run() as run,)) as carry,):
                offset = self.bounds.text(carry.offset)
                for variable, array in carry.loads:
                    declared = "" if variable.existing else f"{self._type(variable)} "
                    self.writer.line(f"{declared}{variable.name} = {array}[{offset}];")
                self._run(replace(run, scoped=False))
                for variable, array in carry.stores:
                    self.writer.line(f"{array}[{offset}] = {variable.name};")
            case (Team() as team,):
                self.writer.line(f"const long {team.size.name} = pw_max_threads();")
                self._inside_braces(team.body)
            case (Copies() as copies,):
                for copy in copies.copies:
                    start = f" = {copy.source}" if copy.source else ""
                    self.writer.line(f"{copy.declared} {copy.variable.name}{start};".replace("* ", "*"))
                self.write(copies.body)
            case (Wrap() as wrap,):
                with wrap.around(self):
                    self._inside_braces(wrap.body)
            case (Parts() as parts,):
                self._parts(parts)
            case _:
                self.write(body)

    def _parts(self, node: Parts) -> None:
        for part in node.parts:
            kind, count = self._type(part.buffer), self.bounds.text(part.last + part.first * -1 + 1)
            self.writer.line(f"{kind} *{part.buffer.name} = ({kind} *) pw_zeros({count}, sizeof({kind}));")
        self.write(node.body)
        self.writer.comment(_MERGE)
        self.writer.directive("ordered")
        with self.writer.nested("{", "}") if len(node.parts) > 1 else nullcontext():
            for part in node.parts:
                index, first, end = part.index.name, self.bounds.text(part.first), self.bounds.text(part.last + 1)
                with self.writer.nested(f"for (long {index} = {first}; {index} < {end}; {index}++)"):
                    target = self.quotes[part.statement].target
                    self.writer.line(f"if ({part.element} != 0) {target} += {part.element};")
        for part in node.parts:
            self.writer.line(f"pw_free({part.buffer.name});")

    def _declaring(self, node: Team | Copies | Parts | Wrap) -> None:
        with self.writer.nested("{", "}"):
            self._inside_braces((node,))

    def _original(self, original: Original) -> None:
        self._paste([self.site.file.text(original.loop.header) + " {"])
        with self.writer.nested("", "}"):
            self.write(original.body)

    def _buffered(self, node: Buffers | Carry) -> None:
        with self.writer.nested("{", "}"):
            self._inside_braces((node,))

    def _for(self, loop: For) -> None:
        name, up = loop.index.name, loop.step > 0
        test = f"{'<=' if up else '>='} {self.bounds.text(loop.last)}"
        if up and len(below := f"< {self.bounds.text(loop.last + 1)}") < len(test):
            test = below
        sign = "+" if up else "-"
        step = (
            name + sign * 2
            if abs(loop.step) == 1 and not loop.step_name
            else f"{name} {sign}= {loop.step_name or abs(loop.step)}"
        )
        declared = "" if loop.index.existing or loop.outlives else f"{self._type(loop.index)} "
        if loop.unroll:
            self.writer.line(f"#pragma GCC unroll {loop.unroll}")
        start, rest = f"for ({declared}{name} = {self.bounds.text(loop.first)};", f"{name} {test}; {step})"
        if len(start + rest) > _LONG_HEADER:
            self.writer.line(start)
            start = " " * len("for ")
        self._body(f"{start} {rest}", loop.body)

    def _when(self, when: When) -> None:
        with self.writer.nested(f"if ({self.bounds.condition(when.condition)}) {{", "" if when.otherwise else "}"):
            self._inside_braces(when.then)
        if when.otherwise:
            with self.writer.nested("} else {", "}"):
                self._inside_braces(when.otherwise)

    def _bind(self, bind: Bind) -> None:
        with self.writer.nested("{", "}"):
            self._inside_braces((bind,))

    def _hold(self, hold: Hold) -> None:
        with self.writer.nested("{", "}"):
            self._inside_braces((hold,))

    def _statement(self, run: Run, quote: Quote) -> None:
        first, *others = quote.held.replace(LOCAL, run.local).splitlines() if run.local else quote.lines
        if not any('R"' in line or line.endswith("\\") for line in (first, *others)):
            others = [self.writer.margin + line.removeprefix(quote.indent) if line else "" for line in others]
        if run.scoped and any(isinstance(node, t.Declare) for node in run.statement.nodes):
            with self.writer.nested("{", "}"):
                self._paste([first, *others])
        else:
            self._paste([first, *others])

    def _comments(self, comments: Iterable[str]) -> None:
        for comment in comments:
            self.writer.paste(comment)


class FortranPrinter(NestPrinter):
    @contextmanager
    def _scope(self, nests: Nests) -> Iterator[None]:
        assert isinstance(self.writer, FortranWriter)
        with self.writer.nested("block", "end block"):
            if any(isinstance(node, Team) for node in code_in(nests.code)):
                self.writer.openmp_only("use omp_lib, only: omp_get_max_threads")
            self.writer.line(f"integer, parameter :: {self.bounds.kind} = selected_int_kind(18)")
            if nests.sizes:
                self.writer.line(f"integer({self.bounds.kind}), parameter :: {_values(nests.sizes)}")
            if nests.groups:
                self.writer.line(f"integer, parameter :: {_values(nests.groups)}")
            names: dict[str, dict[str, None]] = {}
            for node in code_in(nests.code):
                shape = f"(0:{node.length} - 1)" if isinstance(node, Buffers) else ""
                for variable in (variable for variable in _assigned(node) if not variable.existing):
                    if isinstance(node, Parts) and any(variable == part.buffer for part in node.parts):
                        names.setdefault(f"{self._type(variable)}, allocatable", {})[f"{variable.name}(:)"] = None
                    else:
                        names.setdefault(self._type(variable), {})[variable.name + shape] = None
            for kind, declared in names.items():
                self.writer.line(f"{kind} :: {', '.join(declared)}")
            yield

    def _for(self, loop: For) -> None:
        limits = [self.bounds.text(loop.first), self.bounds.text(loop.last)]
        if loop.step != 1 or loop.step_name:
            limits.append("-" * (loop.step < 0) + (loop.step_name or str(abs(loop.step))))
        if loop.unroll:
            margin = "" if self.site.file.fixed_form else self.writer.margin
            self._paste([f"{margin}!GCC$ unroll {loop.unroll}"])
        with self.writer.nested(f"do {loop.index.name} = {', '.join(limits)}", "end do"):
            self.write(loop.body)

    def _when(self, when: When) -> None:
        with self.writer.nested(f"if ({self.bounds.condition(when.condition)}) then"):
            self.write(when.then)
        if when.otherwise:
            with self.writer.nested("else"):
                self.write(when.otherwise)
        self.writer.line("end if")

    def _bind(self, bind: Bind) -> None:
        for variable, value in bind.values:
            self.writer.line(f"{variable.name} = {self.bounds.text(value)}")
        self.write(bind.body)

    def _hold(self, hold: Hold) -> None:
        target = hold.part or self.quotes[hold.statement].target
        self.writer.line(f"{hold.local.name} = {target}")
        self.write(hold.body)
        self.writer.line(f"{target} = {hold.local.name}")

    def _original(self, original: Original) -> None:
        loop = original.loop
        limits = [self.site.show(part) for part in (loop.start, loop.stop, loop.step)]
        header = f"do {original.index.name} = {', '.join(limits[:2] if limits[2] == '1' else limits)}"
        with self.writer.nested(header, "end do"):
            self.write(original.body)

    def _buffered(self, node: Buffers | Carry) -> None:
        if isinstance(node, Buffers):
            self.write(node.body)
            return
        offset = self.bounds.text(node.offset)
        for variable, array in node.loads:
            self.writer.line(f"{variable.name} = {array}({offset})")
        self.write(node.body)
        for variable, array in node.stores:
            self.writer.line(f"{array}({offset}) = {variable.name}")

    def _declaring(self, node: Team | Copies | Parts | Wrap) -> None:
        assert isinstance(self.writer, FortranWriter)
        match node:
            case Team():
                self.writer.line(f"{node.size.name} = 1")
                self.writer.openmp_only(f"{node.size.name} = omp_get_max_threads()")
                self.write(node.body)
            case Copies():
                for copy in (copy for copy in node.copies if copy.source):
                    self.writer.line(f"{copy.variable.name} = {copy.source}")
                self.write(node.body)
            case Parts():
                self._parts(node)
            case Wrap():
                with node.around(self):
                    self.write(node.body)

    def _parts(self, node: Parts) -> None:
        limits = {part: (self.bounds.text(part.first), self.bounds.text(part.last)) for part in node.parts}
        for part in node.parts:
            self.writer.line(f"allocate({part.buffer.name}({':'.join(limits[part])}))")
            self.writer.line(f"{part.buffer.name} = 0")
        self.write(node.body)
        self.writer.comment(_MERGE)
        self.writer.directive("ordered")
        for part in node.parts:
            with self.writer.nested(f"do {part.index.name} = {', '.join(limits[part])}", "end do"):
                target = self.quotes[part.statement].target
                self.writer.line(f"if ({part.element} /= 0) {target} = {target} + {part.element}")
        self.writer.directive("end ordered")
        self.writer.line(f"deallocate({', '.join(part.buffer.name for part in node.parts)})")

    def _statement(self, run: Run, quote: Quote) -> None:
        if run.local or quote.rewritten:
            self.writer.line(quote.rewritten or quote.held.replace(LOCAL, run.local))
            return
        file, lines = self.site.file, quote.lines
        surplus = len(quote.indent) - len(self.writer.margin)
        # Moving a line left would bring what follows the last column into the code, or change a split string.
        if surplus > 0 and not any(len(line) > file.columns or re.search("[\t'\"#]", line) for line in lines):
            field_start = r"[ \d].{5}" if file.fixed_form else ""
            lines = tuple(re.sub(rf"^({field_start}) {{0,{surplus}}}", r"\1", line) for line in lines)
        self._paste(lines)

    def _comments(self, comments: Iterable[str]) -> None:
        for comment in comments:
            self._paste([comment if self.site.file.fixed_form else self.writer.margin + comment])


def _assigned(node: Code) -> Iterator[Variable]:
    match node:
        case For() | Original():
            yield node.index
        case Buffers():
            yield from node.arrays
        case Team():
            yield node.size
        case Copies():
            yield from (copy.variable for copy in node.copies)
        case Parts():
            yield from (variable for part in node.parts for variable in (part.buffer, part.index))
        case Custom():
            yield from node.variables
        case Hold():
            yield node.local
        case Bind():
            yield from (variable for variable, _ in node.values)
