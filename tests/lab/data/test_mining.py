import subprocess

import pytest

from portwright.engines.model.mpi_calls import with_calls
from portwright.lab.data.mining.checkouts import public_address
from portwright.lab.data.mining.licences import licence_in
from portwright.lab.data.mining.trees import LARGEST_FILE, mine

C = """\
/* Café. SPDX-License-Identifier: BSD-3-Clause */
#include <mpi.h>
#if 0
void dead(void) {
#endif
double total(int n, double *a) {
  double s = 0; // a } in a comment
  #pragma omp parallel for \\
      reduction(+:s)
  for (int i = 0; i < n; i++)
    if (a[i] > 0) s += a[i];
    else { s -= a[i]; }
  return s;
}
int old(a, b)
  int a; char *b;
{
#ifdef WIDE
  if (a > 1) {
#else
  if (a > 0) {
#endif
    a = b[0];
  }
  return a;
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD,
                &rank);
  puts("MPI_Abort(");
  MPI_Finalize();
  return 0;
}
void guarded(int r) {
  if (r) MPI_Barrier(MPI_COMM_WORLD);
}
"""
FIXED = """\
c     subroutine none
      subroutine fill(n, a,
     &                s)
      real a(n, n)
c$omp parallel do private(i)
c$omp&  reduction(+:s)
      do 10 j = 1, n
      do 10 i = 1, n
         s = s + a(i, j)
   10 continue
      call mpi_bcast(s, 1, mpi_real, 0,
c        a comment between
     >     mpi_comm_world, ierr)
      end
"""
FREE = """\
module m
contains
  pure real function twice(x) result(y)
    y = 2 * x
  end function
  subroutine scale(a)
    !$OMP PARALLEL DO &
    !$OMP& PRIVATE(t)  ! why
    rows: do i = 1, 9
      !$omp simd
      do j = 1, 9
        done = 1
      end do
    end do rows
    !$omp end parallel do
  end subroutine
end module
"""
CUDA = """\
namespace k {
template <class T> class Box : public Base {
 public:
  T get() const { return value; }
};
__global__ void __launch_bounds__(64) add(float *a) { a[threadIdx.x] += 1; }
}
"""
MIT = "Permission is hereby granted, free of charge, to anyone\nto deal in the Software without restriction"
FILES = {"a.c": C, "old/b.f": FIXED, "c.f90": FREE, "d.cu": CUDA, "LICENSE": MIT, "old/COPYING": "Ask first."}


def tree(folder, saved=str.encode):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(text))
    return folder


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return mine([tree(tmp_path_factory.mktemp("tree"))]).rows


def test_functions_come_with_their_place_and_licence(rows):
    assert [(row.name, row.language, row.origin, row.licence) for row in rows if row.kind == "function"] == [
        ("total", "c", "a.c:6", "BSD-3-Clause"),
        ("old", "c", "a.c:15", "BSD-3-Clause"),
        ("main", "c", "a.c:27", "BSD-3-Clause"),
        ("guarded", "c", "a.c:36", "BSD-3-Clause"),
        ("twice", "fortran", "c.f90:3", "MIT"),
        ("scale", "fortran", "c.f90:6", "MIT"),
        ("get", "cuda", "d.cu:4", "MIT"),
        ("add", "cuda", "d.cu:6", "MIT"),
        ("fill", "fortran", "old/b.f:2", "NOASSERTION"),
    ]


def test_a_loop_comes_without_directives_and_with_its_own(rows):
    assert {row.directive: row.source for row in rows if row.kind == "directive"} == {
        "#pragma omp parallel for reduction(+:s)": (
            "for (int i = 0; i < n; i++)\n  if (a[i] > 0) s += a[i];\n  else { s -= a[i]; }\n"
        ),
        "!$omp parallel do private(t)": "rows: do i = 1, 9\n  do j = 1, 9\n    done = 1\n  end do\nend do rows\n",
        "!$omp simd": "do j = 1, 9\n  done = 1\nend do\n",
        "!$omp parallel do private(i) reduction(+:s)": (
            "   do 10 j = 1, n\n   do 10 i = 1, n\n      s = s + a(i, j)\n10 continue\n"
        ),
    }


def test_mpi_calls_go_back_where_they_were(rows):
    in_c, in_fortran = (row for row in rows if row.kind == "mpi")
    assert "MPI_Init" not in in_c.source
    restored = with_calls(in_c.source, [(call.line, call.call) for call in in_c.calls])
    assert restored.split() == ["#include", "<mpi.h>", *in_c.port.split()]
    assert [(call.line, call.call) for call in in_fortran.calls] == [
        (10, "call mpi_bcast(s, 1, mpi_real, 0, mpi_comm_world, ierr)")
    ]


def test_fixed_form_becomes_free_form_that_compiles(rows, tmp_path):
    (tmp_path / "fill.f90").write_text(next(row.source for row in rows if row.name == "fill"))
    subprocess.run(["gfortran", "-fopenmp", "-fsyntax-only", "-std=legacy", "fill.f90"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_tree_saved_on_windows_gives_the_same_rows(rows, tmp_path, encoding):
    assert mine([tree(tmp_path, lambda text: text.replace("\n", "\r\n").encode(encoding))]).rows == rows


def test_a_file_that_is_no_source_costs_only_itself(tmp_path):
    (tmp_path / "binary.c").write_bytes(b"\x7fELF\0\0\1")
    (tmp_path / "huge.c").write_text("int a;\n" * LARGEST_FILE)
    (tmp_path / "deep.c").write_text("void f() {\n#pragma omp for\n" + "for (;;)\n" * 3000 + ";}")
    (tmp_path / "one.c").write_text("int f(int a) { return a + 1; }")
    (tmp_path / "renamed.c").write_text("int g(int b)\n{\n  return b + 1; /* the same */\n}")
    mined = mine([tmp_path])
    assert ([row.name for row in mined.rows], mined.duplicates) == (["f"], 1)
    assert [why.split(":")[0].rpartition("/")[2] for why in mined.skipped] == ["binary.c", "deep.c", "huge.c"]


def test_only_committed_text_names_the_commit_and_no_password_is_kept(tmp_path):
    def git(*words):
        settings = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *settings, *words], cwd=tmp_path, check=True, capture_output=True, text=True)

    tree(tmp_path)
    git("init")
    git("remote", "add", "origin", "https://me:secret@example.org/lab/code.git?token=secret")
    git("add", ".")
    git("commit", "-m", "Start")
    (tmp_path / "c.f90").write_text(FREE + "! edited\n")
    found = {row.origin.split(":")[0]: (row.repository, row.commit) for row in mine([tmp_path]).rows}
    assert found["old/b.f"] == ("https://example.org/lab/code.git", git("rev-parse", "HEAD").stdout.strip())
    assert found["c.f90"] == ("https://example.org/lab/code.git", "")


@pytest.mark.parametrize(
    ("remote", "address"),
    [("git@example.org:lab/code.git", "ssh://example.org/lab/code.git"), ("/home/me/code", ""), ("file:///x", "")],
)
def test_remotes(remote, address):
    assert public_address(remote) == address


@pytest.mark.parametrize(
    ("text", "licence"),
    [
        ("<!-- SPDX-License-Identifier: (MIT OR Apache-2.0) -->", "(MIT OR Apache-2.0)"),
        (" * Licensed under the Apache License,\n * Version 2.0", "Apache-2.0"),
        ("GNU LESSER GENERAL PUBLIC LICENSE\n Version 2.1, February 1999", "LGPL-2.1-only"),
        ("GNU GENERAL PUBLIC LICENSE\n Version 3, 29 June 2007", "GPL-3.0-only"),
        ("c GNU General Public License, either\nc version 2 of it, or any later version", "GPL-2.0-or-later"),
        (
            "GNU LESSER GENERAL PUBLIC LICENSE Version 3, on version 3 of the GNU General Public License",
            "LGPL-3.0-only",
        ),
        ("All rights reserved.", ""),
    ],
)
def test_licences(text, licence):
    assert licence_in(text) == licence


def test_a_second_or_unknown_licence_is_not_passed_over(tmp_path):
    gnu = "under the GNU General Public License"
    assert licence_in(f"{gnu}, version 2. It has parts under these terms: {MIT}") == "GPL-2.0-only AND MIT"
    assert licence_in("the terms of version 3 of the GNU Lesser General Public License") == "LGPL-3.0-only"
    assert licence_in("Mozilla Public License Version 1.1, or else the GPL 2.0") == "NOASSERTION"
    assert licence_in(f"Mozilla Public License Version 2.0. A secondary one is {gnu}, Version 2.0") == "MPL-2.0"
    (tmp_path / "LICENSE").write_text(f"{gnu}, version 3")
    older = "/* Mozilla Public License Version 1.1 */ void f() {}"
    assert found_in(tmp_path, "a.c", older, "function")[0].licence == "NOASSERTION"

    (tmp_path / "LICENSE").write_text(MIT)
    assert found_in(tmp_path, "a.c", f"/* {gnu} */ void f() {{}}", "function")[0].licence == "NOASSERTION"


def found_in(folder, name, text, kind):
    (folder / name).write_text(text)
    return [row for row in mine([folder / name]).rows if row.kind == kind]


LOOP = "for (i = 0; i < n; i++)"
FOR = "#pragma omp parallel for\n"


@pytest.mark.parametrize(
    ("body", "loop"),
    [
        (f"{FOR}{LOOP} {{\n#pragma omp atomic\nh[a[i]]++;\n}}", None),
        (f"#pragma omp cancel for\n{LOOP} g();", None),
        (f"#if A\n{FOR}{LOOP}\n#else\n{LOOP}\n#endif\ng();", None),
        (f"#ifdef _OPENMP\n{FOR}#endif\n{LOOP} g();", f"{LOOP} g();"),
        (f"{FOR}{LOOP} EACH(j) {{ g(); }}\nh();", f"{LOOP} EACH(j) {{ g(); }}"),
        (f"{FOR}{LOOP} if constexpr (A) {{ g(); }}\nh();", f"{LOOP} if constexpr (A) {{ g(); }}"),
    ],
)
def test_a_c_loop_is_whole_and_its_directive_is_right_for_it(tmp_path, body, loop):
    found = found_in(tmp_path, "a.cpp", f"void f() {{\n{body}\n}}\n", "directive")
    assert [row.source for row in found] == ([f"{loop}\n"] if loop else [])


@pytest.mark.parametrize(
    ("body", "loop"),
    [
        ("!$omp parallel do\ndo i = 1, n\n!$OMP CRITICAL\ns = s + 1\n!$OMP END CRITICAL\nend do", None),
        ("#if 0\n!$omp parallel do\ndo i = 1, n\nend do\n#endif", None),
        ("do k = 1, 2\n!$omp simd\ndo i = 1, n; a(i) = 0; end do\nend do", "do i = 1, n; a(i) = 0; end do"),
    ],
)
def test_a_fortran_loop_is_whole_and_its_directive_is_right_for_it(tmp_path, body, loop):
    found = found_in(tmp_path, "a.F90", f"subroutine f\n{body}\nend\n", "directive")
    assert [row.source for row in found] == ([f"{loop}\n"] if loop else [])


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ("MPI_Barrier(w); /* a\nb */", []),
        ("w = MPI_Comm_f2c(n);\ne = MPI_Barrier(w);", ["MPI_Barrier(w)"]),
        ('MPI_Info_set(i, // why\n  "a//b", v);', ['MPI_Info_set(i, "a//b", v)']),
    ],
)
def test_taking_calls_out_changes_nothing_else(tmp_path, body, calls):
    found = found_in(tmp_path, "a.c", f"void f() {{\n{body}\n}}\n", "mpi")
    assert [each.call for row in found for each in row.calls] == calls


def test_braces_before_a_functions_body_do_not_end_it(tmp_path):
    functions = ["A::A(int n) : x{n}, y(2), z{3} { g(); }\n", "void f(Options o = Options{}) { g(); }\n"]
    assert [row.source for row in found_in(tmp_path, "a.cpp", "".join(functions), "function")] == functions


def test_a_full_card_may_end_inside_a_number(tmp_path):
    cards = ["      subroutine f(x)", "      x = 1.".replace("=", "=" + " " * 60), "     &5", "      end"]
    numbered = "".join(f"{card:<72}F{10 * n:>7}\n" for n, card in enumerate(cards, 1))
    (tmp_path / "f.f90").write_text(found_in(tmp_path, "a.f", numbered, "function")[0].source)
    subprocess.run(["gfortran", "-fsyntax-only", "f.f90"], cwd=tmp_path, check=True)
