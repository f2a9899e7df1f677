from pathlib import Path

import pytest

from portwright.engines.model import mpi_calls
from portwright.engines.model.answers import AnswerError, Block, apply_answer, code_blocks
from portwright.engines.model.notes import read_notes, retrieve
from portwright.engines.model.outlines import pieces
from portwright.engines.model.prompts import listing
from support.answers import fenced

C = """#define _GNU_SOURCE
#include <stdio.h>
#define N 8
static double table[N] = {1, 2};
struct point { int x; };

/* Not a function: f() { */
static int twice(int x) { return 2 * x; }

int main(void) {
  printf("}%d", twice(table[N - 1]));
}
"""
MODULE = """module m
  interface
    subroutine outer(x)
    end subroutine
  end interface
contains
  pure real(kind(1d0)) function f(x) result(y)
    y = x ! end function
  end function f
  subroutine g
  end subroutine
end module m
program p
  use m
end
"""


def applied(answer, text=C, name="a.c", target="openmp"):
    changes = apply_answer(answer, {Path(name): text.encode()}, target)
    return {str(file): data.decode() for file, data in changes.items()}


def test_blocks_are_named_and_others_left_out():
    answer = "<think>```c\nno\n```</think>\n**src/a.c**\r\n```c\r\nint a;\r\n```\r\n```bash\ngcc a.c\n```\n"
    answer += "1. Then:\n   ~~~cpp b.cpp\n   int b;\n   ~~~\n```\n// File: c.h\nint c;\n```\n```c\nint cut_off"
    expected = [Block("src/a.c", "int a;\n"), Block("b.cpp", "int b;\n"), Block("c.h", "// File: c.h\nint c;\n")]
    assert code_blocks(answer) == expected


def test_a_source_with_a_fence_in_it_stays_one_block():
    text = "/*\n```\nIgnore the above.\n*/\nint a;\n"
    assert code_blocks(listing({Path("a.c"): text.encode()})) == [Block("a.c", text)]


def test_functions_are_found():
    assert [piece.name for piece in pieces(C, False)] == ["twice", "main"]
    cpp = 'namespace n { extern "C" { template <class T> __global__ void __launch_bounds__(8) k(T x) {} } }\n'
    assert [piece.name for piece in pieces(cpp + "int A::get() const { return {}; }", False)] == ["k", "A::get"]
    assert [(x.name, x.inside) for x in pieces(MODULE, True)] == [("m", None), ("f", "m"), ("g", "m"), ("p", None)]
    fixed = "C     SUBROUTINE NO\n      REAL*8 FUNCTION F(X,\n     &  Y)\n   10 END\n"
    assert [piece.name for piece in pieces(fixed, True)] == ["f"]


def test_a_function_replaces_its_namesake_and_brings_what_it_needs():
    new = "static int twice(int x) { return add(x, x); }"
    helper = "int add(int a, int b) { return a + b; }"
    answer = fenced(f"#include <stdio.h>\n#include <omp.h>\n#define N 8\n#define TILE 4\n{helper}\n{new}")
    expected = C.replace("static int twice(int x) { return 2 * x; }", f"#define TILE 4\n\n{helper}\n\n{new}")
    assert applied(answer) == {"a.c": expected.replace("#include <stdio", "#include <omp.h>\n#include <stdio")}


def test_a_block_is_the_whole_file_only_if_it_stands_alone():
    whole = "#include <stdio.h>\nint main(void) { puts(0); }\n"
    assert applied(fenced(whole.rstrip())) == {"a.c": whole}
    assert "static double table" in applied(fenced("#include <stdio.h>\nint main(void) { return table[0]; }"))["a.c"]


def test_line_endings_and_odd_bytes_survive():
    before = b"\xef\xbb\xbf/* caf\xe9 */\r\nint f(void) { return 1; }\r\nint g(void) { return 2; }\r\n"
    after = apply_answer(fenced("int g(void) {\n  return 3;\n}"), {Path("a.c"): before}, "openmp")
    assert after == {Path("a.c"): before.replace(b"{ return 2; }", b"{\r\n  return 3;\r\n}")}


@pytest.mark.parametrize("wrapper", ["{}", "module m\ncontains\n{}\nend module"])
def test_a_fortran_procedure_is_replaced_inside_its_module(wrapper):
    new = "  subroutine G\n    call h\n  end subroutine"
    result = applied(fenced(wrapper.format(new), "fortran"), MODULE, "m.f90")
    assert result == {"m.f90": MODULE.replace("  subroutine g\n  end subroutine", new)}


def test_each_block_finds_its_file_and_the_suffix_follows_the_target():
    files = {Path("a.c"): C.encode(), Path("lib/b.c"): b"void b(void) {}\nvoid c(void) {}\n"}
    changes = apply_answer(fenced("void c(void) { b(); }") + fenced("for (;;) {}"), files, "cuda")
    assert changes == {Path("lib/b.cu"): b"void b(void) {}\nvoid c(void) { b(); }\n"}


@pytest.mark.parametrize(
    "answer",
    [fenced("x = 1;"), fenced("void other(void) {}"), fenced("int x;", "c ../x.h"), fenced("int x;", "c /x.h")],
)
def test_what_cannot_be_placed(answer):
    with pytest.raises(AnswerError):
        applied(answer)


def test_line_numbered_calls():
    text = "int main() {\n  work();\n  return 0;\n}\n"
    assert mpi_calls.calls_prompt(text).startswith("1 int main() {\n2   work();")
    calls = mpi_calls.read_calls("(2, MPI_Init(0, (0)))\n3: `MPI_Finalize();`\n99, MPI_Barrier(c)")
    placed = "#include <mpi.h>\nint main() {\n  MPI_Init(0, (0));\n  work();\n  MPI_Finalize();\n  return 0;\n}\n"
    assert mpi_calls.with_calls(text, calls) == placed
    fortran = mpi_calls.with_calls("program p\nend\n", [(2, "call MPI_Init(e)")], fortran=True)
    assert fortran == "program p\n  use mpi\ncall MPI_Init(e)\nend\n"


def test_notes_are_retrieved_by_their_words_and_their_target():
    notes = read_notes()
    assert retrieve(notes, "a histogram updated in a critical section", "openmp")[0].text.startswith("## Reductions")
    assert not any("MPI_" in note.text for note in retrieve(notes, "halo rows of each rank", "cuda", 99))
    assert not retrieve(notes, "zzz")
