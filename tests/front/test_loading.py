"""Several files, the cache, and files that cannot be read."""

import os
import signal

import pytest

from portwright.front.c import unit as c_unit
from portwright.front.load import load_program
from portwright.ir import tree as t
from portwright.ir.walk import loops_in, walk
from support.parsing import unit_for
from support.sketch import sketch


def load(tmp_path, files, flags=()):
    for name, text in files.items():
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_program([unit_for(tmp_path / name, flags) for name in files if not name.endswith(".h")], tmp_path)


def test_a_function_in_a_header_appears_once(tmp_path):
    header = "static inline void zero(int *a) { for (int i = 0; i < 4; i++) a[i] = 0; }"
    files = {"k.h": header, "a.c": '#include "k.h"\nstatic void own(void) {}', "b.c": '#include "k.h"\nstatic int own;'}
    program = load(tmp_path, files).program
    assert [function.name for function in program.functions] == ["own", "zero"]


def test_a_header_that_means_two_things_gives_two_functions(tmp_path):
    header = "static void shift(int *a) { for (int i = 0; i < 4; i++) a[i] = a[i + BY]; }"
    files = {"k.h": header, "a.c": '#define BY 0\n#include "k.h"', "b.c": '#define BY 1\n#include "k.h"'}
    functions = load(tmp_path, files).program.functions
    assert [node.value for f in functions for node in walk(*f.body) if isinstance(node, t.Symbol)] == [0, 1]


MAIN = '#include <stdio.h>\nvoid work(void);\nint main(void) { work(); puts(""); }'


@pytest.mark.parametrize(
    ("files", "closed"),
    [
        ({"a.c": MAIN, "b.c": "void work(void) {}"}, True),
        ({"a.c": MAIN, "b.cpp": 'extern "C" void work() {}'}, True),
        ({"a.c": MAIN}, False),
        ({"a.c": "int main(void) { undeclared(); }"}, False),
        ({"b.c": "void work(void) {}"}, False),
        ({"a.c": MAIN, "b.c": "void work(void) {}", "c.c": "broken("}, False),
    ],
)
def test_a_program_is_closed_when_every_caller_is_visible(tmp_path, files, closed):
    assert load(tmp_path, files).program.closed is closed


def test_an_address_taken_in_another_file_counts(tmp_path):
    program = load(tmp_path, {"a.c": "void f(void) {} void g(void) {}", "b.c": "void f(void), (*p)(void) = f;"}).program
    assert [function.address_taken for function in program.functions] == [True, False]


def test_programs_in_one_folder_keep_their_own_functions(tmp_path):
    text = "int a[4]; void fill(void) { for (int i = 0; i < 4; i++) a[i] = %d; } int main(void) { fill(); }"
    program = load(tmp_path, {"a.c": text % 1, "b.c": text % 2}).program
    by_key = {function.key: function for function in program.functions}
    mains = [function for function in program.functions if function.is_main]
    assert [by_key[main.body[0].expr.key].span.file for main in mains] == [main.span.file for main in mains]
    assert len(mains) == 2
    assert not program.closed


def test_a_template_needs_only_one_file_to_instantiate_it(tmp_path):
    header = "template <class T> void zero(T *a) { for (int i = 0; i < 4; i++) a[i] = 0; }"
    files = {"k.h": header, "a.cpp": '#include "k.h"', "b.cpp": '#include "k.h"\nvoid f(int *a) { zero(a); }'}
    functions = load(tmp_path, files).program.functions
    assert [type(loop) for function in functions for loop in loops_in(*function.body)] == [t.Loop]


def test_the_cache_follows_headers(tmp_path, monkeypatch):
    (tmp_path / "include").mkdir()
    flags = [f"-I{tmp_path / 'include'}"]
    source = {"a.c": '#include "k.h"\nint f(void) { return VALUE; }'}

    def result(files):
        return sketch(load(tmp_path, {**source, **files}, flags).program.functions[0])

    assert result({"include/k.h": "#define VALUE f()"}) == "return f();"
    with monkeypatch.context() as patch:
        patch.setattr(c_unit, "parse_unit", None)
        assert result({}) == "return f();"
    assert result({"include/k.h": "#define VALUE -f()"}) == "return -f();"
    assert result({"k.h": "#define VALUE ~f()"}) == "return ~f();"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("int f(void) {\n  return 1\n}", 2, "expected ';'"),
        ('\n#include "absent.h"', 2, "-I"),
        (b"\x7fELF\0\0\0", 1, "binary"),
        ("int x;".encode("utf-16"), 1, "UTF-8"),
        ("int x = " + "(" * 5000 + "1" + ")" * 5000 + ";", 1, "256"),
        ("int f(int x) { return " + "x + " * 1500 + "x; }", 1, "1000 levels"),
        ("void f(int x) {" + "while (x) " * 40 + "; }", 1, "32 loops"),
    ],
    ids=["syntax", "header", "binary", "utf-16", "brackets", "long sum", "loops"],
)
def test_a_bad_file_is_reported_and_the_rest_go_on(tmp_path, text, line, words):
    loaded = load(tmp_path, {"bad.c": text, "good.c": "void g(void) {}"})
    (failure,) = loaded.failures
    assert (str(failure.file), failure.line) == (str(tmp_path / "bad.c"), line)
    assert failure.remedy
    assert words in str(failure)
    assert [function.name for function in loaded.program.functions] == ["g"]


def test_the_deepest_code_allowed_is_read(tmp_path):
    loaded = load(tmp_path, {"a.c": "int f(int x) { return " + "x + " * 950 + "x; }"})
    assert sum(isinstance(node, t.Binary) for node in walk(*loaded.program.functions[0].body)) == 950


def test_a_parser_crash_costs_one_file(tmp_path, monkeypatch):
    parse_unit = c_unit.parse_unit

    def crashing(unit, *rest):
        if unit.path.name == "bad.c":
            os.kill(os.getpid(), signal.SIGKILL)
        return parse_unit(unit, *rest)

    monkeypatch.setattr(c_unit, "parse_unit", crashing)
    loaded = load(tmp_path, {"bad.c": "", "good.c": "void g(void) {}"})
    assert [failure.file.name for failure in loaded.failures] == ["bad.c"]
    assert len(loaded.program.functions) == 1
