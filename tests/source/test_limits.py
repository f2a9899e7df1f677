import pytest

import portwright
from portwright.run.screening import refusals
from portwright.source.files import CompileUnit
from portwright.source.includes import language_of
from support.folders import write_files

GOOD = "void f(int n, double *restrict a) {\n  for (int i = 0; i < n; i++) a[i] = i;\n}\n"


def c(body):
    return f"int a;\nint main(void) {{\n{body}\n}}\n"


def fortran(body):
    return f"program p\nreal a\n{body}\nend\n"


def doubling(form, last):
    return {**{f"{n}.h": form.format(f"{n + 1}.h") * 2 for n in range(40)}, "40.h": last}


BOMB = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40)) + f"#define M0 {'a' * 4000};\n" + c("M40")
PAST = {
    "size": ({"a.c": " " * (16 * 2**20 + 1)}, "a.c", 0, "16 MiB"),
    "size of an include": ({"a.f90": "include 'b.inc'\n", "b.inc": "\n" * (16 * 2**20 + 1)}, "b.inc", 0, "16 MiB"),
    "sum": ({"a.c": c("a = " + "a + " * 30_000 + "1;")}, "a.c", 3, "100,000 characters"),
    "brackets": ({"a.cu": c("a = " + "(" * 10**5)}, "a.cu", 3, "brackets"),
    "blocks in a header": (
        {"a.cpp": '#include <vector>\n#include "b.h"\n', "b.h": "{\n" * 999},
        "b.h",
        257,
        "brackets",
    ),
    "loops": ({"a.c": c("for (;;) {\nwhile (a)\n" * 20)}, "a.c", 35, "loops"),
    "macros": ({"a.c": BOMB}, "a.c", 0, "expand past"),
    "includes": ({"a.c": '#include "0.h"\n', **doubling('#include "{}"\n', "a" * 10**5)}, "a.c", 0, "expand past"),
    "cycle": ({"a.c": '#include "a.c"\n' * 2}, "a.c", 1, "200 deep"),
    "Fortran sum": ({"a.f90": fortran("a = a &\n" + "+ a + a &\n" * 30_000 + "+ 1")}, "a.f90", 3, "100,000 char"),
    "Fortran brackets": ({"a.f": "C\n      a =\n" + "     & ((((((\n" * 50}, "a.f", 2, "brackets"),
    "Fortran loops": ({"a.F90": "#define N 2\n" + fortran("DO i = 1, N\n" * 40)}, "a.F90", 36, "loops"),
    "Fortran blocks": ({"a.f90": fortran("if (a > 0) then\n" * 999)}, "a.f90", 103, "constructs"),
    "Fortran macros": ({"a.F90": "#define D(x) x+x\n" + fortran("a = " + "D(" * 40 + ")" * 40)}, "a.F90", 4, "itself"),
    "Fortran includes": ({"a.f90": "include '0.h'\n", **doubling("include '{}'\n", "")}, "a.f90", 0, "10,000"),
}
WITHIN = {
    "a.c": c("#if A\nfor (;;) {\n#else\nwhile (a) {\n#endif\n}\ndo a++; while (a);\n" * 300),
    "b.c": c("/* for ( */ puts(\"((( for\"); a = '(';\n#pragma omp for\nfor (;;) a++;\n" * 300),
    "c.cpp": 'auto s = R"x(\n' + "{(\n" * 300 + ')x";\nint table[] = {' + "123456, " * 50_000 + "};\n",
    "d.c": c("for (;;) {" * 32 + "a++;" + "}" * 32),
    "e.c": "#include <missing.h>\n#error out of memory\n",
    "f.f90": fortran(
        "x: do i = 1, 2; if (a > 0) then ! (\nprint *, '('\nend if; end do x\ndo = 1\ndone = f(1, 2)\n" * 300
    ),
    "g.f": "C     DO I = 1, 2 (((\n      DO 10 I = 1, 2\n   10 CONTINUE\n      DO I = 1, 2\n   20 END DO\n" * 300,
}


@pytest.mark.parametrize("kind", PAST)
def test_source_past_a_limit_is_refused_at_its_place(tmp_path, kind):
    files, file, line, words = PAST[kind]
    with pytest.raises(portwright.InputError, match=words) as caught:
        portwright.analyze(write_files(tmp_path, files) / next(iter(files)))
    assert (caught.value.file.name, caught.value.line, bool(caught.value.remedy)) == (file, line, True)


def test_sources_that_only_look_deep_or_long_pass(tmp_path):
    write_files(tmp_path, WITHIN)
    assert refusals(CompileUnit(tmp_path / name, language_of(name)) for name in WITHIN) == {}


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("sum", portwright.check),
        ("sum", lambda file: portwright.port(file, to="mpi")),
        ("sum", lambda file: portwright.verify(file.with_name("good.c"), file)),
        ("brackets", lambda file: portwright.port(file, to="cpu")),
        ("Fortran blocks", lambda file: portwright.port([file, file.with_name("good.f90")], to="cpp")),
    ],
)
def test_every_command_refuses(tmp_path, kind, command):
    files, file, _, words = PAST[kind]
    write_files(tmp_path, {**files, "good.c": c(""), "good.f90": "subroutine s\nend\n"})
    with pytest.raises(portwright.InputError, match=words):
        command(tmp_path / file)


def test_other_files_are_analysed_but_a_bomb_is_never_built(tmp_path):
    report = portwright.analyze(write_files(tmp_path, {"a.c": BOMB, "good.c": GOOD}))
    assert ([each.file for each in report.skipped], [loop.file for loop in report.loops]) == (["a.c"], ["good.c"])
    with pytest.raises(portwright.InputError, match="expand past"):
        portwright.analyze(tmp_path, args=[""])


def test_what_overflows_the_parsers_stack_is_refused(tmp_path):
    with pytest.raises(portwright.InputError, match="nested too deeply"):
        portwright.analyze(write_files(tmp_path, {"a.c": c("a = " + "!" * 90_000 + "a;")}))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("portwright.toml", "#" * (2**20 + 1), "1 MiB"),
        ("portwright.toml", "args = " + "[" * 10**5, "nested too deeply"),
        ("compile_commands.json", "[" * 10**6, "nested too deeply"),
    ],
    ids=["large", "deep", "deep database"],
)
def test_settings_past_a_limit_are_refused(tmp_path, name, text, words):
    with pytest.raises(portwright.InputError, match=words):
        portwright.analyze(write_files(tmp_path, {"good.c": GOOD, name: text}))


@pytest.mark.parametrize(("kind", "others"), [("macros", {"good.c": GOOD}), ("size", {}), ("Fortran blocks", {})])
def test_own_build_is_refused_before_its_compiler_starts(tmp_path, monkeypatch, kind, others):
    files, file, line, words = PAST[kind]
    write_files(tmp_path, {"bin/cc": f"#!/bin/sh\ntouch {tmp_path}/started\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    project = write_files(tmp_path / "src", {**files, **others})
    with pytest.raises(portwright.InputError, match=words) as caught:
        portwright.analyze(project, build=f"cc -c {file} 2>/dev/null; true")
    assert (caught.value.file, caught.value.line) == (project / file, line) and not (tmp_path / "started").exists()


def test_own_build_goes_on_past_a_deep_source_and_one_that_it_does_not_use(tmp_path):
    write_files(tmp_path, {"a.c": c("while (a)\n" * 40 + ";"), "good.c": GOOD, "unused.c": BOMB})
    report = portwright.analyze(tmp_path, build="cc -c a.c good.c")
    assert ([each.file for each in report.skipped], [loop.file for loop in report.loops]) == (["a.c"], ["good.c"])
