"""One translation unit, from clang's tree to a `Program`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from portwright.front.c import expressions, functions, statements
from portwright.front.c import kinds as k
from portwright.front.c.context import Context, Frame
from portwright.front.c.libclang import Node, lib
from portwright.front.c.marks import FileMarks
from portwright.front.c.parser import translation_unit
from portwright.front.c.places import file_path
from portwright.front.c.text import Text
from portwright.front.link import Part
from portwright.ir import tree as t
from portwright.run.sandbox import require_readable
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, SourceFile, Span
from portwright.source.limits import MAX_LOOP_DEPTH

MAX_DEPTH = 1000
_CONTAINERS = k.RECORDS | k.CLASS_TEMPLATES | {k.NAMESPACE, k.LINKAGE_SPEC, k.UNEXPOSED_DECL, k.FRIEND_DECL}


def parse_unit(unit: CompileUnit, root: Path, private: frozenset[str] = frozenset()) -> Part:
    """Names in `private` are kept to this file, as if `static`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * MAX_DEPTH))
    with translation_unit(unit) as handle:
        return _Reader(Context(unit, root, handle, private, expressions.lower_size), handle).read()


class _Reader:
    def __init__(self, cx: Context, handle: int) -> None:
        self.cx = cx
        self.handle = handle
        self.texts: dict[str, Text] = {}
        self.marks: dict[str, FileMarks] = {}
        self.included: set[int] = set()
        self.variables: list[Node] = []
        self.templates: list[Node] = []

    def read(self) -> Part:
        cx = self.cx
        declarations = self._read_preprocessor(Node(lib.getTranslationUnitCursor(self.handle)))
        for declaration in declarations:
            self._collect(declaration, in_template=False)
        statics = tuple(self._statics())
        lowered = [*self._functions(), *filter(None, (functions.uninstantiated(cx, each) for each in self.templates))]
        lowered.sort(key=lambda function: (function.span.file, function.span.start))
        own = (text for path, text in self.texts.items() if not Path(path).name.startswith("portwright"))
        puns_types = any(b"may_alias" in text.data for text in own)
        program = t.Program(
            tuple(replace(each, address_taken=True) if each.key in cx.addressed else each for each in lowered),
            {path: SourceFile(path, text.data, cx.unit.language) for path, text in self.texts.items()},
            statics,
            cx.types.records(),
            strict_aliasing="-fno-strict-aliasing" not in cx.unit.flags and not puns_types,
            inactive={str(cx.unit.path): tuple(self._inactive())},
            without_assertions=frozenset(self.texts if cx.macros.drops_assertions() else ()),
        )
        included = tuple(sorted(file_path(file) for file in self.included if file))
        for path in included:
            require_readable(path, cx.unit.path)
        return Part(program, frozenset(cx.addressed), frozenset(cx.missing), included)

    def _read_preprocessor(self, root: Node) -> list[Node]:
        """Returns the user's own top-level declarations."""
        cx = self.cx
        declarations = []
        for node in root.children:
            node.parent = None
            is_landmark = node.kind in (k.MACRO_DEFINITION, k.INCLUSION_DIRECTIVE) and not node.in_system_header
            if is_landmark and (found := cx.places.range(node)):
                cx.macros.note_place(found[0], found[1])
                self._note_file(node)
            if node.kind == k.MACRO_DEFINITION:
                cx.macros.add_definition(node)
                continue
            if node.kind == k.INCLUSION_DIRECTIVE:
                self.included.add(lib.getIncludedFile(node.cursor))
            if node.in_system_header:
                continue
            self._note_file(node)
            if node.kind == k.MACRO_INSTANTIATION:
                cx.macros.add_invocation(node)
            elif node.kind != k.INCLUSION_DIRECTIVE:
                declarations.append(node)
        path = str(cx.unit.path)
        self.texts.setdefault(path, Text(path, cx.unit.path.read_bytes()))
        self._read_skipped_ranges(declarations)
        sources = [text.data for text in self.texts.values()]
        cx.uses_pragma_operator = any(b"_Pragma" in data for data in sources) or "_Pragma" in str(cx.unit.flags)
        for text in self.texts.values():
            if b"threadprivate" in text.data:
                cx.thread_private |= self._marks(text.path).thread_private()
        return declarations

    def _note_file(self, node: Node) -> None:
        if found := self.cx.places.range(node):
            self.texts.setdefault(found[0].path, found[0])

    def _read_skipped_ranges(self, declarations: list[Node]) -> None:
        declared = [found for node in declarations if (found := self.cx.places.range(node))]
        for text, start, end in self.cx.places.skipped_ranges():
            # A header's guard skips, on a second inclusion, what the first one read.
            is_declared = any(read is text and start <= offset < end for read, offset, _ in declared)
            if not (is_declared or self.cx.macros.was_read(text, start, end)):
                text.skipped.append((start, end))

    def _inactive(self) -> Iterator[Span]:
        for text in (text for text in self.texts.values() if text.skipped):
            yield from (mark.span for mark in self._marks(text.path).marks if mark.kind == "inactive")

    def _marks(self, path: str) -> FileMarks:
        if path not in self.marks:
            self.marks[path] = FileMarks(self.cx, self.texts[path])
        return self.marks[path]

    def _collect(self, node: Node, *, in_template: bool) -> None:
        if node.kind in _CONTAINERS:
            for child in node.children:
                self._collect(child, in_template=in_template or node.kind in k.CLASS_TEMPLATES)
        elif node.kind == k.VAR_DECL and not in_template:
            self._check_depth(node)
            functions.name_loops(self.cx, node)
            self.variables.append(node)
        elif (node.kind in k.FUNCTIONS or node.kind == k.FUNCTION_TEMPLATE) and functions.body_of(node):
            self._check_depth(node)
            functions.name_loops(self.cx, node)
            self.templates.append(node)
            if not in_template and node.kind != k.FUNCTION_TEMPLATE and not _is_member_of_template(node):
                self.cx.waiting[self.cx.function_key(node)] = node

    def _check_depth(self, root: Node) -> None:
        stack = [(root, 0, 0)]
        while stack:
            node, depth, loops = stack.pop()
            if depth > MAX_DEPTH or loops > MAX_LOOP_DEPTH:
                span = self.cx.places.span(node)
                what = (
                    f"{MAX_DEPTH} levels of expressions and statements"
                    if depth > MAX_DEPTH
                    else f"{MAX_LOOP_DEPTH} loops"
                )
                remedy = "split the expression, or move inner code into functions"
                raise InputError(f"code is nested deeper than the limit of {what}", remedy, span.file, span.line)
            stack += [(child, depth + 1, loops + (child.kind in k.LOOPS)) for child in node.children]

    def _statics(self) -> Iterator[t.Declare]:
        cx = self.cx
        for node in self.variables:
            has_value = node.follow(lib.Cursor_getVarDeclInitializer) is not None
            tentative = not cx.cpp and node.follow(lib.getCursorDefinition) is None
            external = lib.Cursor_hasVarDeclExternalStorage(node.cursor) == 1
            if has_value or lib.isCursorDefinition(node.cursor) or (tentative and not external):
                cx.frame = Frame(str(cx.unit.path))
                lowered = statements.definition(cx, node, cx.places.span(node))
                yield from (each for each in lowered if isinstance(each, t.Declare))

    def _functions(self) -> Iterator[t.Function]:
        cx = self.cx
        done: set[str] = set()
        while pending := [(key, node) for key, node in cx.waiting.items() if key not in done]:
            for key, node in pending:
                done.add(key)
                function = functions.lower_function(cx, key, node)
                if function is not None:
                    yield replace(function, marks=tuple(self._marks_of(function.span, cx.frame.statement_spans)))

    def _marks_of(self, function: Span, statements: list[Span]) -> Iterator[t.Mark]:
        """A function may include some of its statements from other files."""
        for path in dict.fromkeys(span.file for span in (function, *statements)):
            if (text := self.cx.places.text_at(path)) is not None:
                self.texts[path] = text
                part = function if path == function.file else text.span(0, len(text.data))
                yield from self._marks(path).of_function(part, statements)


def _is_member_of_template(function: Node) -> bool:
    scope = function.follow(lib.getCursorSemanticParent)
    while scope is not None and scope.kind in k.RECORDS:
        scope = scope.follow(lib.getCursorSemanticParent)
    return scope is not None and scope.kind in k.CLASS_TEMPLATES
