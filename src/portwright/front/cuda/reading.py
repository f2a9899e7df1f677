"""Finds the kernels and device functions of a program, and what every other declaration mentions."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from portwright.front.c import kinds as k
from portwright.front.c.libclang import MACRO_BIT, Node, decompose, lib
from portwright.front.c.parser import translation_unit
from portwright.front.c.places import Places
from portwright.front.c.text import Text
from portwright.front.cuda.bodies import Bodies, annotations
from portwright.ir.device import DeviceCode, File, Function
from portwright.source.files import CompileUnit

_SCOPES = frozenset({k.NAMESPACE, k.LINKAGE_SPEC, k.UNEXPOSED_DECL, k.FRIEND_DECL})
_WORD = re.compile(r"[A-Za-z_$]\w*")
_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|[^\n])*)")
_FRAMES = 20000


def read_device_code(units: Iterable[CompileUnit], texts: Mapping[str, bytes]) -> DeviceCode:
    """`texts` has the user's own files by absolute path. The units include a runtime that defines CUDA's names."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
    reader = _Reader(texts)
    for unit in units:
        for flag in unit.flags:
            if flag.startswith("-D"):
                name, _, value = flag[2:].partition("=")
                reader.macros[name].update(_WORD.findall(value))
        with translation_unit(replace(unit, flags=(*unit.flags, "-DPW_PARSING"))) as handle:
            reader.read(handle)
    return reader.result()


def _file(path: str, data: bytes) -> File:
    words = [(offset, token) for token, offset in Text(path, data).tokens(0) if _WORD.fullmatch(token)]
    return File(path, data.decode("latin-1"), words)


class _Reader:
    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.files = {path: _file(path, data) for path, data in texts.items()}
        self.functions: dict[tuple[str, int, str], Function] = {}
        self.mentions: defaultdict[str, set[str]] = defaultdict(set)
        self.classes: set[str] = set()
        self.unnamed: set[str] = set()
        self.readings: Counter[tuple[File, int]] = Counter()  # of the body that starts there
        self.skips: Counter[tuple[File, int, int]] = Counter()
        self.macros: defaultdict[str, set[str]] = defaultdict(set)
        for file in self.files.values():
            for name, body in _DEFINE.findall(file.text):
                self.macros[name].update(_WORD.findall(body))

    def result(self) -> DeviceCode:
        macros, mentions = ({n: frozenset(words) for n, words in each.items()} for each in (self.macros, self.mentions))
        functions = list(self.functions.values())
        varied = set()
        for (file, start, end), times in self.skips.items():
            own = [function for function in functions if function.file is file]
            # What one source skips, another may compile.
            if not any(start <= each.body.start and each.body.end <= end for each in own):
                file.skipped.append((start, end))
            around = (each for each in own if each.body.start < start < each.body.end)
            varied |= {each for each in around if times < self.readings[file, each.body.start]}
        classes, unnamed = frozenset(self.classes), frozenset(self.unnamed)
        return DeviceCode(functions, self.files, macros, mentions, classes, unnamed, frozenset(varied))

    def read(self, handle: int) -> None:
        self._places = Places(handle)
        declarations = []
        for node in Node(lib.getTranslationUnitCursor(handle)).children:
            node.parent = None
            if node.kind in (k.MACRO_DEFINITION, k.INCLUSION_DIRECTIVE) or node.in_system_header:
                continue
            if node.kind == k.MACRO_INSTANTIATION:
                self._places.add_invocation(node, 0)
            else:
                declarations.append(node)
        for node in declarations:
            self._declare(node)
        for text, start, end in self._places.skipped_ranges():
            if file := self.files.get(text.path):
                self.skips[file, start, end] += 1

    def _declare(self, node: Node) -> None:
        found = self._places.range(node)
        file = self.files.get(found[0].path) if found else None
        if not (found and file):
            return
        words = {word for _, word in file.words_in(found[1], found[2])}
        if node.kind in k.FUNCTIONS or node.kind == k.FUNCTION_TEMPLATE:
            self._function(node, file, found[1], words)
            return
        if node.kind not in _SCOPES:
            self.mentions[node.name] |= words
        if node.kind in k.RECORDS | k.CLASS_TEMPLATES:
            self.classes.add(node.name)
        if node.kind in _SCOPES | k.RECORDS | k.CLASS_TEMPLATES:
            for child in node.children:
                if (child.kind != k.FIELD_DECL and child.kind < k.CXX_BASE_SPECIFIER) or child.kind == k.FRIEND_DECL:
                    self._declare(child)

    def _function(self, node: Node, file: File, start: int, words: set[str]) -> None:
        marks, name = annotations(node), node.name
        body = next((child for child in node.children if child.kind == k.COMPOUND_STMT), None)
        if not marks & {"global", "device"}:
            if body and any(word == "__device__" or "__device__" in self.macros.get(word, ()) for word in words):
                self.unnamed |= words
            return
        owner = node.follow(lib.getCursorSemanticParent)
        member = owner is not None and owner.kind in k.RECORDS | k.CLASS_TEMPLATES
        if body is None:
            return
        self.readings[file, self._places.span(body).start] += 1
        if (file.path, start, name) in self.functions:
            return
        bodies = Bodies(self._places, file)
        parameters = [bodies.parameter(child) for child in node.children if child.kind == k.PARM_DECL]
        statement = bodies.body(body)
        location = lib.getCursorLocation(node.cursor)
        name_at = decompose(lib.getExpansionLocation, location)[1]
        editable = not (body.extent.begin | body.extent.end) & MACRO_BIT and statement.end > statement.start
        returns_value = lib.getCanonicalType(lib.getCursorResultType(node.cursor)).kind != k.TYPE_VOID
        head = self._head(node, file, start)
        function = self.functions[file.path, start, name] = Function(
            name, file, start, head, name_at, statement, parameters, "global" in marks, member, returns_value, editable
        )
        if not function.kernel:
            words -= function.own_names
            self.mentions[name] |= words
            if owner and member:
                self.mentions[owner.name] |= words
            elif node.is_operator:
                self.unnamed |= words

    def _head(self, node: Node, file: File, start: int) -> int:
        """The offset past `template <...>`."""
        ranges = [self._places.range(child) for child in node.children if child.kind in k.TEMPLATE_PARAMETERS]
        last = max((found[2] for found in ranges if found), default=start)
        return file.text.find(">", last) + 1 if file.text.startswith("template", start) else start
