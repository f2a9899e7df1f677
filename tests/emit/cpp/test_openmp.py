import subprocess
from pathlib import Path

import pytest

from portwright.source.errors import InputError
from support.translated import agree, translated

PROGRAMS = Path(__file__).parent / "io"


@pytest.mark.slow
def test_directives_keep_fortrans_sharing(tmp_path):
    made = agree(tmp_path, {"threads.f90": (PROGRAMS / "threads.f90").read_text()}, ["-fopenmp"], ["-fopenmp"])[
        "threads.cpp"
    ]
    # A missing one of these is a race, which a run need not show.
    assert "#pragma omp parallel for private(j, scratch_index)" in made
    assert "#pragma omp single copyprivate(last)" in made
    assert "auto my_work = pw::shaped_like(work);" in made


@pytest.mark.slow
def test_clauses_name_any_kind_of_variable(tmp_path):
    agree(tmp_path, {"inside.f90": (PROGRAMS / "threads_inside.f90").read_text()}, ["-fopenmp"], ["-fopenmp"])


@pytest.mark.slow
def test_conditional_lines_carry_over_from_a_build_without_openmp(tmp_path):
    source = "!$ use omp_lib\nn = 1\n!$omp parallel num_threads(2)\n!$omp master\n!$ n = omp_get_num_threads()\n"
    agree(tmp_path, {"a.f90": source + "!$omp end master\n!$omp end parallel\nprint '(i1)', n\nend\n"})
    subprocess.run(["g++", "-std=c++17", "-fopenmp", "a.cpp"], cwd=tmp_path / "cpp", check=True)
    assert subprocess.run(["./a.out"], cwd=tmp_path / "cpp", capture_output=True).stdout == b"2\n"


def test_a_task_shares_common(tmp_path):
    source = "subroutine s\ncommon /c/ n\n!$omp task\nn = 1\n!$omp end task\nend\n"
    assert "#pragma omp task shared(n)" in translated(tmp_path, {"a.f90": source})["a.cpp"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("!$omp target\nn = 1\n!$omp end target", "a.f90:3: the OpenMP directive `target`"),
        ("!$omp do lastprivate(a)\ndo i = 1, 2\na = i\nend do", "a.f90:3: `a`, whose storage is another's"),
        ("!$omp parallel reduction(merge: n)\nn = 1\n!$omp end parallel", "a.f90:3: the OpenMP reduction `merge`"),
        ("!$omp barrier\nn = 1 &\n!$ + 1 &\n+ 2", "a.f90:4: a `!\\$` line that is only part"),
    ],
)
def test_what_cannot_carry_over_is_refused(tmp_path, body, complaint):
    with pytest.raises(InputError, match=complaint):
        translated(tmp_path, {"a.f90": f"subroutine s(a, n)\nreal a(n)\n{body}\nend\n"})
