"""The statements and variables of one device function."""

import re

from portwright.front.c import kinds as k
from portwright.front.c.libclang import MACRO_BIT, CType, Node, decompose, lib, members
from portwright.front.c.places import Places
from portwright.front.c.text import Text
from portwright.front.cuda.expressions import Expressions, shape_of
from portwright.ir import device as d

_BUILTINS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_KINDS: dict[int, d.Kind] = {
    k.IF_STMT: "if",
    k.FOR_STMT: "for",
    k.WHILE_STMT: "while",
    k.DO_STMT: "do",
    k.SWITCH_STMT: "switch",
    k.CXX_FOR_RANGE_STMT: "for",
    k.RETURN_STMT: "return",
    k.BREAK_STMT: "break",
    k.CONTINUE_STMT: "continue",
    k.GOTO_STMT: "goto",
    k.INDIRECT_GOTO_STMT: "goto",
    k.LABEL_STMT: "label",
    k.NULL_STMT: "empty",
}
_DECLARATOR_PREFIX = re.compile(r"[*&(](?:[\s*&(]|const\b|volatile\b|__restrict(?:__)?\b)*$")
_OPEN_SIZE = re.compile(r"^([^\[]*)\[\s*\]")


def _has_destructor(type_: CType) -> bool:
    type_ = lib.getCanonicalType(type_)
    if type_.kind in k.ARRAY_TYPES:
        return _has_destructor(lib.getElementType(type_))
    if type_.kind != k.TYPE_RECORD or lib.Type_getSizeOf(type_) < 0 or lib.isPODType(type_):
        return False
    destructors = (each for each in members(lib.visitCXXMethods, type_) if each.kind == k.DESTRUCTOR)
    parts = members(lib.visitCXXBaseClasses, type_) + members(lib.Type_visitFields, type_)
    written = any(not lib.CXXMethod_isDefaulted(each.cursor) for each in destructors)
    return written or any(_has_destructor(part.type) for part in parts)


def annotations(node: Node) -> set[str]:
    return {child.name for child in node.children if child.kind == k.ANNOTATE_ATTR}


class Bodies:
    def __init__(self, places: Places, file: d.File) -> None:
        self._places = places
        self._file = file
        self._text = Text(file.path, file.text.encode("latin-1"))
        self._variables: dict[int, d.Variable] = {}
        self._expressions = Expressions(self._make, self._variable, self._any, file)

    def body(self, node: Node) -> d.Node:
        root = self._statement(node)
        for each in root.walk():
            for child in each.children:
                child.parent = each
        return root

    def parameter(self, node: Node) -> d.Variable:
        variable = self._variable(node)
        declarator = variable.declarator = self._make("declarator", node, [])
        declarator.variable = variable
        name_at = self._name_at(node)
        if declarator.exact and name_at and variable.name:
            before = self._file.text[declarator.start : name_at]
            after = self._file.text[name_at + len(variable.name) : declarator.end].partition("=")[0]
            variable.type_text = (before + after).strip()
        return variable

    def _make(self, kind: d.Kind, node: Node, children: list[d.Node]) -> d.Node:
        span = self._places.span(node)
        return d.Node(kind, span.start, span.end, span.exact and span.file == self._file.path, children)

    def _variable(self, node: Node) -> d.Variable:
        if node.cursor.decl not in self._variables:
            type_ = lib.getCanonicalType(node.type)
            reference = type_.kind in k.REFERENCE_TYPES
            type_ = lib.getPointeeType(type_) if reference else type_
            shape, storage = shape_of(type_), self._storage(node)
            shape = "pointer" if shape == "array" and storage == "parameter" and not reference else shape
            constant = bool(lib.isConstQualifiedType(type_)) and (shape != "pointer" or type_.kind == k.TYPE_POINTER)
            self._variables[node.cursor.decl] = d.Variable(node.name, shape, storage, constant, reference)
        return self._variables[node.cursor.decl]

    def _storage(self, node: Node) -> d.Storage:
        if node.kind == k.PARM_DECL:
            return "parameter"
        if "shared" in annotations(node):
            return "shared"
        if lib.Cursor_hasVarDeclGlobalStorage(node.cursor) == 1:
            return "builtin" if node.name in _BUILTINS and lib.getCursorTLSKind(node.cursor) else "static"
        return "local"

    def _name_at(self, node: Node) -> int:
        location = lib.getCursorLocation(node.cursor)
        return 0 if location.raw & MACRO_BIT else decompose(lib.getExpansionLocation, location)[1]

    def _any(self, node: Node) -> d.Node | None:
        if node.is_expression:
            return self._expressions.convert(node)
        if node.kind in (k.VAR_DECL, k.PARM_DECL):
            return self._declarator(node)
        return self._statement(node) if node.is_statement else None

    def _statement(self, node: Node) -> d.Node:
        if node.kind == k.UNEXPOSED_STMT and len(node.children) == 1 and node.children[0].kind in k.LOOPS:
            return self._statement(node.children[0])  # under `#pragma unroll`
        if node.is_expression:
            made = self._make("evaluate", node, [self._expressions.convert(node)])
        elif node.kind == k.COMPOUND_STMT:
            made = self._block(node)
        elif node.kind == k.DECL_STMT:
            made = self._declaration(node)
        else:
            made = self._make(_KINDS.get(node.kind, "statement"), node, [])
            self._fill(made, node)
        span = self._places.statement_span(node)
        made.end, made.exact = span.end, made.exact and span.exact
        return made

    def _block(self, node: Node) -> d.Node:
        """Statements that come from one macro become one node."""
        made = self._make("block", node, [])
        for statement in (self._statement(child) for child in node.children if child.kind != k.NULL_STMT):
            previous = made.children[-1] if made.children else None
            if previous and statement.start < previous.end:
                if previous.kind != "macro":
                    previous = made.children[-1] = d.Node("macro", previous.start, previous.end, False, [previous])
                previous.children.append(statement)
                previous.end = max(previous.end, statement.end)
            else:
                made.children.append(statement)
        if not (node.extent.begin | node.extent.end) & MACRO_BIT:
            made.header_end = made.start + 1
        return made

    def _fill(self, made: d.Node, node: Node) -> None:
        members = [child for child in node.children if child.is_expression or child.is_statement]
        bodies = {"do": members[:1], "if": members[1:], "return": []}.get(made.kind, members[-1:])
        declared = [self._declarator(child) for child in node.children if child.kind == k.VAR_DECL]
        converted = [
            self._statement(child) if child in bodies or child.is_statement else self._expressions.convert(child)
            for child in members
        ]
        made.children = [*declared, *converted]
        if made.kind in ("if", "for", "while", "do") and not declared and not node.extent.begin & MACRO_BIT:
            self._name_parts(made)

    def _name_parts(self, made: d.Node) -> None:
        children = made.children
        if made.kind == "do":
            made.parts, made.header_end = {"body": children[0], "condition": children[1]}, made.start + len("do")
            return
        header = self._text.clauses(made.start)
        if header is None or len(header[0]) != (3 if made.kind == "for" else 1):
            return
        names = ["init", "condition", "increment"] if made.kind == "for" else ["condition"]
        names = [name for name, clause in zip(names, header[0], strict=True) if clause]
        names += ["body", "otherwise"][: len(children) - len(names)]
        parts = dict(zip(names, children, strict=False))
        if len(names) != len(children) or "body" not in parts or parts["body"].start < header[1]:
            return
        if "otherwise" in parts and parts["otherwise"].start < parts["body"].end:
            return
        for name in ("init", "increment"):
            if name in parts and parts[name].kind != "declaration":
                part = parts[name]
                parts[name] = d.Node("evaluate", part.start, part.end, part.exact, [part])
        made.children, made.parts, made.header_end = list(parts.values()), parts, header[1]

    def _declaration(self, node: Node) -> d.Node:
        made = self._make("declaration", node, [])
        declared = [child for child in node.children if child.kind == k.VAR_DECL]
        made.children = [self._declarator(child) for child in declared]
        if len(declared) != len(node.children):
            others = [each for child in node.children if child.kind != k.VAR_DECL for each in child.operands]
            made.children += map(self._expressions.convert, others)
            made.kind = "statement" if any(c.kind == k.UNEXPOSED_DECL for c in node.children) else made.kind
        elif made.exact and all(names := [self._name_at(child) for child in declared]):
            self._spell_declarators(made, names)
            for child in declared:
                self._complete_type(self._variable(child), lib.getCanonicalType(child.type))
        return made

    def _complete_type(self, variable: d.Variable, type_: CType) -> None:
        """Gives `int a[] = {1, 2}` its size. A type that no array of the threads' values can hold gets no text."""
        if variable.storage != "local" or variable.reference:
            return
        if _has_destructor(type_):
            variable.type_text = ""
        elif variable.shape == "array" and (value := variable.value) and _OPEN_SIZE.match(variable.type_text):
            size = lib.Type_getSizeOf(type_) // max(1, lib.Type_getSizeOf(lib.getElementType(type_)))
            items = {child.start for child in value.children}
            # A macro that lists the items may list fewer in another build.
            is_counted = size > 0 and (len(items) == size or self._file.text[value.start] == '"')
            variable.type_text = _OPEN_SIZE.sub(rf"\1[{size}]", variable.type_text) if is_counted else ""

    def _declarator(self, node: Node) -> d.Node:
        """Its children are the sizes of an array, and last the value."""
        variable = self._variable(node)
        made = self._make("declarator", node, [])
        initial = node.follow(lib.Cursor_getVarDeclInitializer) if node.kind == k.VAR_DECL else None
        operands = node.operands
        if initial and operands and initial.kind == k.CALL_EXPR and not initial.children:
            named = self._make("call", operands[-1], [])
            if self._file.text[named.start : named.end] == variable.name:  # a default constructor
                operands, initial = operands[:-1], None
        made.children = [self._expressions.convert(child) for child in operands]
        made.variable, made.exact, variable.declarator = variable, False, made
        variable.value = made.children[-1] if initial and made.children else None
        if variable.value and any(n.name == "dynamic_shared" and not n.variable for n in variable.value.walk()):
            variable.storage = "shared"
        return made

    def _spell_declarators(self, made: d.Node, names: list[int]) -> None:
        """Gives each declarator its own text, as `*p = 0` in `int n, *p = 0;`. Its `header_end` is past any `=`."""
        text = self._file.text
        prefix = _DECLARATOR_PREFIX.search(text, made.start, names[0])
        start = prefix.start() if prefix else names[0]
        specifiers = text[made.start : start]
        for declarator, name_at in zip(made.children, names, strict=True):
            variable = declarator.variable
            assert variable
            ending = self._text.skip_blank(declarator.end)
            if text[ending : ending + 1] not in (",", ";"):
                return
            declarator.start, declarator.specifiers, declarator.exact = start, specifiers, True
            tail, rest = self._declarator_end(name_at + len(variable.name), declarator.end)
            if rest in ("=", ""):
                declarator.header_end = tail + len(rest)
                around = text[start:name_at] + text[name_at + len(variable.name) : tail]
                variable.type_text = (specifiers + around).strip()
            start = self._text.skip_blank(ending + 1)

    def _declarator_end(self, after_name: int, end: int) -> tuple[int, str]:
        """Where the initializer begins, and its first token."""
        depth, previous = 0, ""
        for token, offset in self._text.tokens(after_name, end):
            if depth <= 0 and (token in ("=", "{") or (token == "(" and previous != ")")):
                return offset, token
            depth += (token == "[") - (token == "]")
            previous = token
        return end, ""
