import shutil
import subprocess

import pytest

from portwright.run.project import BuildError, Recipe, open_project
from portwright.source.errors import InputError
from portwright.source.options import Options
from support.folders import contents, write_files

MAIN = """#include <stdio.h>
int value(void);
int main(void) {
#ifdef _OPENMP
  puts("openmp");
#endif
  printf("%d\\n", value());
  return 0;
}
"""
SOURCES = {"main.c": MAIN, "value.c": "int value(void) { return N; }\n"}
CHANGED = {"value.c": b"int value(void) { return N + 1; }\n"}
OPENMP = Recipe(flags=("-fopenmp",))
CMAKE = """cmake_minimum_required(VERSION 3.13)
project(app C)
add_library(value STATIC value.c)
target_compile_definitions(value PRIVATE N=5)
add_executable(app main.c)
target_link_libraries(app value)
"""


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def opened(work, paths=None, **options):
    return open_project(paths or [work], Options(**options), work.parent / "scratch")


def printed(project, overlay=None, recipe=None):
    result = project.build(overlay, recipe).run(project.cases[0])
    assert result.ok, result
    return result.stdout.decode().split()


@pytest.mark.parametrize("compiler", ["cc", shutil.which("gcc"), "$(shell command -v gcc)"])
def test_make_with_stale_objects_and_any_spelling_of_the_compiler(work, compiler):
    makefile = f"CC = {compiler}\nCFLAGS = -DN=5 -MMD\nmain: main.o {work}/value.o\n-include *.d\n"
    write_files(work, {**SOURCES, "Makefile": makefile, "unused.c": "not C"})
    subprocess.run(["make", "-s"], cwd=work, check=True)
    before = contents(work)
    project = opened(work, build="make", run="./main")
    assert [(unit.path, unit.flags) for unit in project.units] == [(work / name, ("-DN=5",)) for name in SOURCES]
    assert printed(project, CHANGED, OPENMP) == ["openmp", "6"]
    assert contents(work) == before


@pytest.mark.slow
@pytest.mark.parametrize("made", ["nowhere", "here", "elsewhere"])
def test_cmake_with_and_without_a_cache(work, made):
    first = write_files(
        work.with_name("old place") if made == "elsewhere" else work, {**SOURCES, "CMakeLists.txt": CMAKE}
    )
    build = "cmake -B build && cmake --build build"
    if made != "nowhere":
        subprocess.run(build, shell=True, cwd=first, check=True, capture_output=True)
    if made == "elsewhere":
        shutil.copytree(first, work)
    before = contents(first), contents(work)
    project = opened(work, build=build if made == "nowhere" else "make -C build")
    assert sorted(unit.path.name for unit in project.units) == ["main.c", "value.c"]
    assert printed(project, CHANGED, OPENMP) == ["openmp", "6"]
    assert (contents(first), contents(work)) == before


@pytest.mark.parametrize("run", ["./app", "./go.sh"])
def test_helper_that_generates_a_header(work, run):
    files = {
        "main.c": MAIN,
        "value.c": '#include "size.h"\nint value(void) { return N; }\n',
        "size.h": "#define N 1 /* left by an earlier build */\n",
        "tool.c": '#include <stdio.h>\nint main(void) { puts("#define N 7"); }\n',
        "Makefile": "app: tool\n\t./tool > size.h\n\t$(CC) main.c value.c -o app\ntool: tool.o\n",
        "go.sh": "#!/bin/sh\n./app\n",
    }
    project = opened(write_files(work, files), build="make", run=run)
    assert [unit.path.name for unit in project.units] == ["main.c", "value.c"]
    assert (project.root / "size.h").read_text() == "#define N 7\n"
    assert project.editable(project.root / "value.c") and not project.editable(project.root / "size.h")
    assert printed(project) == ["7"]


def test_fortran_modules_and_clang_in_place_of_gcc(work):
    files = {
        "m.f90": "module m\ninteger, parameter :: k = 3\nend module\n",
        "p.f90": "use m\ninterface\nfunction ivalue() bind(c)\nend\nend interface\nprint *, k * ivalue()\nend\n",
        "value.c": "#ifdef __clang__\nivalue() { return 2; }\n#else\nivalue() { return 1; }\n#endif\n",
        "build.sh": "mkdir mods; gcc -fno-tree-pre -c value.c && gfortran -Jmods m.f90 p.f90 value.o -o app\n",
    }
    project = opened(write_files(work, files), build="sh build.sh")
    assert printed(project) == ["3"]
    assert printed(project, {"m.f90": files["m.f90"].replace("3", "4").encode()}) == ["4"]
    assert printed(project, {}, Recipe("clang", ("-fopenmp",))) == ["6"]


def test_fortran_preprocessed_in_a_step_of_its_own(work):
    write_files(work, {"p.F90": "print *, K\nend\n"})
    project = opened(work, build="gfortran -DK=3 -E p.F90 -o pp.f90 && gfortran pp.f90")
    assert [(unit.path, unit.flags) for unit in project.units] == [(work / "p.F90", ("-DK=3",))]
    assert printed(project, {"p.F90": b"print *, -K\nend\n"}) == ["-3"]


def test_assembly_beside_sources_and_a_shared_library(work):
    write_files(work, {**SOURCES, "empty.s": "", "extra.c": "int extra(void) { return 8; }"})
    build = "cc -DN=1 -fPIC -c value.c empty.s && cc -shared value.o empty.o -o libv.so && cc main.c -L. -lv"
    project = opened(work, build=build, run="LD_LIBRARY_PATH=. ./a.out")
    changed = {"value.c": b"int extra(void); int value(void) { return extra(); }"}
    assert printed(project, changed, Recipe(extra=(work / "extra.c",))) == ["8"]


def test_build_that_finds_its_way_back_to_the_users_folder_is_stopped(work):
    before = contents(write_files(work, SOURCES))
    with pytest.raises(BuildError, match="left its copy"):
        opened(work, build=f"cd {work.parent}/wor? && cc -DN=1 *.c")
    assert contents(work) == before


def test_each_side_has_its_commands_and_runs_leave_no_trace(work):
    write_files(work, {**SOURCES, "in.txt": "data\n", "old.txt": "stale"})
    project = opened(
        work,
        build="cc -DN=1 *.c -o a",
        run="./a >> out.txt; cat in.txt >> out.txt; rm in.txt a",
        port_build="cc -DN=2 *.c -o b",
        port_run="./b > out.txt",
        compare=("out.txt", "old.txt"),
    )
    original, port = project.build(), project.build({}, Recipe(side="port"))
    outputs = [build.run(project.cases[0]).files for build in (original, port, original)]
    assert outputs == [{"out.txt": text, "old.txt": None} for text in (b"1\ndata\n", b"2\n", b"1\ndata\n")]


def test_named_source_is_found_under_the_folder_of_the_build(work, monkeypatch):
    files = {f"src/{name}": text for name, text in SOURCES.items()}
    monkeypatch.chdir(write_files(work, {**files, "Makefile": "app:\n\tcc src/*.c -o app\n"}))
    project = opened(work, ["src/value.c"], build="make", flags=("-DN=4",))
    assert (project.editable("src/value.c"), project.editable("src/main.c")) == (True, False)
    assert printed(project) == ["4"]


def test_a_build_that_passes_over_the_change_is_refused(work):
    write_files(work, {**SOURCES, "other.c": "int value(void) { return 1; }"})
    project = opened(work, build="cc -DN=1 main.c value.c", port_build="cc main.c other.c")
    with pytest.raises(BuildError, match="did not use the changed file"):
        project.build(CHANGED, Recipe(side="port"))


@pytest.mark.parametrize(
    ("build", "message"),
    [("true", "compiled nothing"), ("cc -c value.c", r"value\.c:1: .*failed"), ("no-such-tool", "not found")],
)
def test_builds_that_teach_nothing(work, build, message):
    with pytest.raises(InputError, match=message):
        opened(write_files(work, SOURCES), build=build)
