"""Parsed expressions to typed ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from portwright.front.fortran import operators
from portwright.front.fortran import syntax as s
from portwright.front.fortran.calls import Caller, key_of, note_taken, unknown_call
from portwright.front.fortran.clauses import UNREADABLE, Clause, NotUnderstoodError, outline, whole
from portwright.front.fortran.constants import fold
from portwright.front.fortran.intrinsics import Argument, vector
from portwright.front.fortran.literals import literal
from portwright.front.fortran.scope import Entity, Scope
from portwright.front.fortran.sections import composed
from portwright.front.fortran.structure import TYPE
from portwright.front.fortran.types import (
    PROCEDURE,
    category,
    convert,
    dereferenced,
    element,
    is_numeric,
    kind_number,
    placed_at,
    rank,
    scalar,
    with_rank,
)
from portwright.front.fortran.typing_rules import (
    base_type,
    default_type,
    derived_of,
    implicit_type,
    record,
    type_from,
    type_of,
)
from portwright.front.fortran.variables import initial_value, variable
from portwright.ir import tree as t
from portwright.ir.spans import inexact
from portwright.source.files import Span


def evaluate(scope: Scope, clause: Clause) -> t.Expr:
    return Site(scope, inexact(clause.statement.span)).value(s.parse(clause))


@dataclass(frozen=True, slots=True)
class Site:
    """A statement in a scope. `span` goes to each node that has no bytes of its own."""

    scope: Scope
    span: Span

    @property
    def logical(self) -> t.Scalar:
        return default_type("bool", self.scope.context.dialect)

    def lenient(self, clause: Clause, of: t.Type) -> t.Expr:
        """What is not understood becomes opaque, with the type `of`."""
        try:
            return self.value(s.parse(clause))
        except NotUnderstoodError as error:
            return self.opaque(clause, str(error), of)

    def opaque(self, clause: Clause, reason: str, of: t.Type = t.VOID) -> t.Expr:
        """Unknown code that may read and change every variable that `clause` names."""
        if reason.startswith(UNREADABLE):
            self.scope.context.unreadable.append(clause.statement)
        return unknown_call(reason, of, self.mentioned(clause), self.span)

    def mentioned(self, clause: Clause) -> list[t.Expr]:
        places: list[t.Expr] = []
        for name in {name.text: name for name in clause.names()}.values():
            entity = self.scope.find(name.text)
            note_taken(entity, self.scope)
            self.scope.context.taken.add(name.text)
            if entity is None and self._is_implicit_scalar(name):
                entity = self.scope.procedure.declare(name)
            if entity and entity.alias:
                places.append(placed_at(entity.alias, self.span))
            elif entity and entity.is_variable and "parameter" not in entity.attributes:
                places.append(dereferenced(t.Ref(variable(entity).type, self.span, variable(entity))))
            elif entity and entity.members:
                for inner in [entity.value] if entity.value else entity.members:
                    places += self.mentioned(inner) if inner is not clause else []
        return places

    def _is_implicit_scalar(self, name: Clause) -> bool:
        following = name.statement.text[name.start + len(name.text) :]
        try:
            implicit_type(name.text, self.scope)
        except NotUnderstoodError:
            return False
        return not following.startswith("(") and not self.scope.missing_module()

    def value(self, syntax: s.Syntax) -> t.Expr:
        match syntax:
            case s.Leaf(kind="name"):
                return self.name(syntax.clause)
            case s.Leaf():
                if piece := s.piece_of(syntax):
                    reason = f"the macro {piece.macro}, which needs parentheses around its definition to stay one value"
                    raise NotUnderstoodError(reason)
                return literal(syntax.kind, syntax.clause, self.scope, self.span)
            case s.Operation() if macro := s.loose_macro(syntax):
                result = self._arithmetic(syntax)
                number = fold(result)
                return result if number is None else t.Symbol(result.type, self.span, f"({macro})", number)
            case s.Operation():
                result = self._operation(syntax.operator, [self.value(operand) for operand in syntax.operands])
                number = fold(result) if syntax.macro else None
                return result if number is None else t.Symbol(result.type, self.span, syntax.macro, number)
            case s.Apply():
                return self._apply(syntax)
            case s.Component():
                return self._component(self.value(syntax.base), syntax.name)
            case s.Constructor():
                return self._constructor(syntax.items)
        raise NotUnderstoodError("a range, keyword or implied DO where a value belongs")

    def _arithmetic(self, syntax: s.Syntax) -> t.Expr:
        if isinstance(syntax, s.Operation):
            return self._operation(syntax.operator, list(map(self._arithmetic, syntax.operands)))
        assert isinstance(syntax, s.Leaf)
        return literal(syntax.kind, syntax.clause, self.scope, self.span)

    def name(self, name: Clause) -> t.Expr:
        entity = self.scope.find(name.text)
        if entity is None:
            if module := self.scope.missing_module():
                reason = f"`{name.spelled}`, which may come from the module {module}, whose source was not given"
                raise NotUnderstoodError(reason)
            implicit_type(name.text, self.scope)
            entity = self.scope.procedure.declare(name)
        if entity.unknown:
            raise NotUnderstoodError(entity.unknown)
        if entity.alias:
            return placed_at(entity.alias, self.span)
        if not entity.is_variable:
            if not entity.is_procedure:
                raise NotUnderstoodError(f"`{name.spelled}` used as a value")
            note_taken(entity, self.scope)
            return t.Const(PROCEDURE, name.span, key_of(entity))
        of = type_of(entity)
        if "parameter" in entity.attributes and isinstance(of, t.Scalar):
            number = fold(initial_value(entity))
            if number is not None:
                return t.Symbol(of, name.span, name.spelled, number)
        var = variable(entity)
        if entity.name != name.text:
            var = replace(var, name=name.spelled)
        if entity.scope is not self.scope and any(name.text in scope.pinned for scope in self.scope.chain()):
            var = replace(var, shared_only=True)
        return dereferenced(t.Ref(of, name.span, var))

    def _operation(self, operator: str, operands: list[t.Expr]) -> t.Expr:
        if len(operands) == 1:
            result = operators.unary(operator, operands[0], self.span)
        else:
            result = operators.binary(operator, operands[0], operands[1], self.logical, self.span)
        result = result or Caller(self.scope, self.span).operator(f"operator({operator})", operands)
        if result is None:
            raise NotUnderstoodError(f"the operator {operator} on these types")
        return result

    def arguments(self, arguments: Sequence[s.Syntax]) -> list[Argument]:
        return [
            (one.name, self.value(one.value)) if isinstance(one, s.Keyword) else ("", self.value(one))
            for one in arguments
        ]

    def _apply(self, syntax: s.Apply) -> t.Expr:
        base, arguments = syntax.base, syntax.arguments
        if isinstance(base, s.Component):
            owner = self.value(base.base)
            if self.is_binding(owner, base.name.text):
                return self.call_binding(owner, base.name, self.arguments(arguments), True)
            part = self._component(owner, base.name)
            if isinstance(part, t.Member) and isinstance(own := element(part.type), t.Array):  # `x(:)%a(i)`
                item = self._subscript(replace(part, type=own), arguments, base.name)
                return replace(item, type=with_rank(item.type, rank(owner.type)))
            return self._subscript(part, arguments, base.name)
        if not isinstance(base, s.Leaf) or base.kind != "name":
            return self._subscript(self.value(base), arguments, None)
        entity = self.scope.find(base.clause.text)
        if entity and "statement function" in entity.attributes:
            return self._inline(entity, [self.value(argument) for argument in arguments])
        has_elements = entity and (entity.dims or entity.alias or isinstance(entity.type, t.Array))
        if has_elements or any(isinstance(one, s.Triplet) for one in arguments):
            return self._subscript(self.name(base.clause), arguments, base.clause)
        return Caller(self.scope, self.span).named(base.clause.text, self.arguments(arguments))

    def _inline(self, function: Entity, values: list[t.Expr]) -> t.Expr:
        if function.value is None or len(values) != len(function.members):
            raise NotUnderstoodError(f"`{function.name}` with these arguments")
        inner = function.scope.nested()
        for dummy, value in zip(function.members, values, strict=True):
            inner.declare(dummy).alias = value
        result = convert(evaluate(inner, function.value), base_type(function), self.span)
        return placed_at(t.Unary(result.type, self.span, "()", result), self.span)

    def _subscript(self, base: t.Expr, arguments: Sequence[s.Syntax], name: Clause | None) -> t.Expr:
        subscripts = tuple(map(self._one_subscript, arguments))
        span = self._through_brackets(base.span, name)
        if isinstance(base.type, t.Text) and len(subscripts) == 1 and isinstance(subscripts[0], t.Range):
            return t.Index(t.Text(None), span, base, subscripts)
        is_whole = isinstance(base, t.Ref | t.Deref) or (isinstance(base, t.Member) and not rank(base.base.type))
        is_whole |= isinstance(base, t.Member) and isinstance(base.type, t.Array) and base.type.shape == "explicit"
        is_section = (
            isinstance(base, t.Index) and name is not None and any(isinstance(one, t.Range) for one in base.subscripts)
        )
        if not isinstance(base.type, t.Array) or len(subscripts) != rank(base.type) or not (is_whole or is_section):
            raise NotUnderstoodError("subscripts that do not match what they follow")
        dimensions = sum(isinstance(one, t.Range) or rank(one.type) > 0 for one in subscripts)
        of = with_rank(base.type.element, dimensions)
        if isinstance(base, t.Index):  # an associate name for a section
            return t.Index(of, span, base.base, composed(base, subscripts, self.span))
        return t.Index(of, span, base, subscripts)

    def _one_subscript(self, syntax: s.Syntax) -> t.Expr:
        if isinstance(syntax, s.Triplet):
            lower, upper, step = (self._one_subscript(part) if part else None for part in syntax.parts)
            return t.Range(t.INT, self.span, lower, upper, step)
        value = self.value(syntax)
        return value if category(value.type) == "int" else convert(value, t.INT, self.span)

    def _through_brackets(self, first: Span, name: Clause | None) -> Span:
        """From `first` through the brackets that follow `name`."""
        if name is None:
            return self.span
        rest = whole(name.statement).cut(name.start + len(name.text))
        closing = outline(rest.text).index(")")
        return self._through(first, rest.cut(closing, closing + 1))

    def _through(self, first: Span, last: Clause) -> Span:
        end = last.span
        if first.exact and end.exact and first.line == end.line:
            return Span(first.file, first.start, end.end, first.line)
        return self.span

    def _component(self, base: t.Expr, name: Clause) -> t.Expr:
        span, dimensions = self._through(base.span, name), rank(base.type)
        if category(base.type) == "complex" and name.text in ("re", "im"):
            return t.Member(with_rank(scalar("real", kind_number(base.type)), dimensions), span, base, name.text, True)
        derived = derived_of(base.type, self.scope)
        lineage = derived.lineage() if derived else []
        if derived and isinstance(base, t.Member) and base.overlaps:  # `x%parent%a` is `x%a`
            base = base.base
        for one, parent in zip(lineage, [*lineage[1:], None], strict=False):
            if name.text in one.components:
                of = type_of(one.components[name.text])
                return dereferenced(t.Member(with_rank(of, dimensions), span, base, name.text))
            if parent and name.text == one.parent:
                of = with_rank(record(parent, f"type({name.spelled})"), dimensions)
                return t.Member(of, span, base, name.text, True)
        raise NotUnderstoodError(f"the component `{name.spelled}`")

    def is_binding(self, owner: t.Expr, name: str) -> bool:
        derived = derived_of(owner.type, self.scope)
        return derived is not None and any(
            name in one.bindings
            or name in one.generics
            or (name in one.components and one.components[name].is_procedure)
            for one in derived.lineage()
        )

    def call_binding(self, owner: t.Expr, name: Clause, arguments: list[Argument], for_value: bool) -> t.Expr:
        caller = Caller(self.scope, self.span, for_value)
        if call := caller.bound(owner, name.text, arguments):
            return call
        derived = derived_of(owner.type, self.scope)
        for one in derived.lineage() if derived else ():
            if name.text in one.components:
                values = [owner, *(value for _, value in arguments)]
                return caller.indirect(f"a call through `{name.spelled}`", one.components[name.text], values)
        raise NotUnderstoodError(f"a call to the binding `{name.spelled}`")

    def _constructor(self, items: list[s.Syntax]) -> t.Expr:
        declared = None
        if items and isinstance(items[0], s.Leaf) and items[0].kind == "type":
            spec, items = items[0].clause, items[1:]
            derived = self.scope.find_type(spec.text)
            if not derived and not spec.match(TYPE):
                raise NotUnderstoodError(f"the type `{spec.spelled}`")
            declared = record(derived, f"type({spec.spelled})") if derived else type_from(spec, self.scope)
        values = [self._constructor_item(item) for item in items]
        if declared is None and not values:
            raise NotUnderstoodError("an empty array constructor")
        of = declared or element(values[0].type)
        values = [convert(value, of, self.span) if is_numeric(value.type) else value for value in values]
        if any(rank(value.type) for value in values):
            return t.Aggregate(with_rank(of, 1), self.span, tuple(values))
        return t.Aggregate(vector(of, len(values), self.span), self.span, tuple(values))

    def _constructor_item(self, item: s.Syntax) -> t.Expr:
        if not isinstance(item, s.ImpliedDo):
            return self.value(item)
        inner = self.ranging_over([item.index.clause])
        values = [inner._constructor_item(one) for one in item.items]
        reads = (*map(self.value, item.bounds), *values)
        return t.Opaque(with_rank(element(values[0].type), 1), self.span, "an implied DO", t.Effect.LISTED, reads)

    def ranging_over(self, indices: Sequence[Clause]) -> "Site":
        """A site where each of `indices` stands for any integer."""
        inner = self.scope.nested()
        for index in indices:
            outer = self.scope.find(index.text)
            of = type_of(outer) if outer and outer.is_variable else None
            of = of if isinstance(of, t.Scalar) else default_type("int", self.scope.context.dialect)
            inner.declare(index).alias = t.Opaque(of, self.span, f"the index `{index.spelled}`", t.Effect.LISTED)
        return Site(inner, self.span)
