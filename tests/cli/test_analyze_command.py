import json
import os
import signal

import pytest

import portwright as package
from portwright.analysis.program import Analysis
from support.command import portwright
from support.folders import write_files

LOOPS = """double a[100];
double sum(void) { /* café */
\tdouble total = 0;
\tfor (int i = 0; i < 100; i++) total += a[i];
\tfor (int i = 1; i < 100; i++) a[i] = a[i - 1];
\treturn total;
}
"""


def loops(folder, *words):
    done = portwright(folder, "analyze", "--format", "json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["loops"]


def test_json_has_the_promised_fields(tmp_path):
    first, second = loops(write_files(tmp_path, {"a.c": LOOPS}), "a.c")
    expected = {"file": "a.c", "line": 4, "depth": 1, "function": "sum", "verdict": "parallel", "assumptions": []}
    assert first.items() >= {**expected, "reductions": [{"op": "+", "name": "total"}]}.items()
    assert first["id"].startswith("a.c:sum:")
    assert second["verdict"] == "serial"
    assert all(second["reasons"][0][field] for field in ("code", "message", "line", "remedy"))


def test_sarif_points_at_the_loops(tmp_path):
    done = portwright(write_files(tmp_path, {"src/a b.c": LOOPS}), "analyze", "src", "--format", "sarif")
    results = json.loads(done.stdout)["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["parallel", "serial"]
    place = results[1]["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "src/a%20b.c"}, "region": {"startLine": 5}}


def test_text_keeps_users_text_as_text(tmp_path):
    name = os.fsdecode(b"[bold]\x1b\xe9:smile:.c")
    done = portwright(write_files(tmp_path, {name: LOOPS}), "analyze", name, env={"FORCE_COLOR": "1"})
    assert done.returncode == 0
    assert b"[bold]\\x1b\\xe9:smile:.c:4" in done.stdout and b"a[i - 1]" in done.stdout


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\n")])
def test_file_as_people_save_it(tmp_path, encoding, newline):
    write_files(tmp_path, {"clean/a.c": LOOPS, "saved/a.c": LOOPS.replace("\n", newline).encode(encoding)})
    assert package.analyze(tmp_path / "saved").loops == package.analyze([tmp_path / "clean"]).loops != []


def test_selection_by_id_and_stale_ids(tmp_path):
    first, second = (loop.id for loop in package.analyze(write_files(tmp_path, {"a.c": LOOPS})).loops)
    write_files(tmp_path, {"a.c": "\n\n" + LOOPS.replace("i - 1", "0"), "portwright.toml": f'only = "{second}"'})
    assert [loop["line"] for loop in loops(tmp_path, ".", "--only", first)] == [6]
    with pytest.raises(package.InputError, match="stale"):
        package.analyze(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.c", "int x;\nint f( {\n", "a.c:2"),
        ("a.cpp", '\n#include "absent.h"\n', "absent.h"),
        ("a.c", b"\x7fELF\0\0\1\xff" * 99, "a.c"),
        ("a.f90", b"\x7fELF\0\0\1\xff" * 99, "a.f90"),
        ("a.f90", "program p\nx = = 1\nend\n", "a.f90:2"),
        ("a.c", "int x = " + "(" * 50_000 + "1" + ")" * 50_000 + ";", "a.c"),
        ("a.c", "int f(int x) { return " + "!" * 200_000 + "x; }", "a.c"),
    ],
    ids=["syntax", "header", "binary", "binary-fortran", "syntax-fortran", "brackets", "parser-crash"],
)
def test_bad_source_is_status_2(tmp_path, name, content, message):
    done = portwright(write_files(tmp_path, {name: content}), "analyze", name)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode() and b"remedy" in done.stderr


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_failure_of_the_analysis_costs_one_loop_and_is_not_cached(tmp_path, monkeypatch, fault):
    facts = Analysis.facts
    write_files(tmp_path, {"a.c": LOOPS})
    with monkeypatch.context() as patch:
        patch.delenv("PORTWRIGHT_DEBUG", raising=False)
        patch.setattr(Analysis, "facts", lambda self, loop: fault() if loop.span.line == 5 else facts(self, loop))
        first, second = package.analyze(tmp_path).loops
    assert (first.verdict, second.verdict, second.reasons[0].code) == ("parallel", "unknown", "internal-error")
    assert [loop.verdict for loop in package.analyze(tmp_path).loops] == ["parallel", "serial"]


def test_cached_verdicts_follow_other_files(tmp_path, monkeypatch):
    text = "#include <step.h>\ndouble a[99];\nvoid f(void) { for (int i = 0; i < 9; i++) BODY; }"
    write_files(tmp_path, {"src/a.c": text})

    def verdict(step):
        write_files(tmp_path, {"inc/step.h": f"#define BODY a[i] = a[i + 1 - {step}]"})
        return package.analyze(tmp_path / "src", flags=[f"-I{tmp_path}/inc"]).loops[0].verdict

    assert [verdict(0), verdict(1)] == ["serial", "parallel"]
    monkeypatch.delattr(Analysis, "facts")
    assert verdict(0) == "serial"


def test_one_bad_file_among_several_is_skipped(tmp_path):
    done = portwright(write_files(tmp_path, {"a.c": LOOPS, "b.c": "\nint ( {"}), "analyze", ".", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, len(report["loops"])) == (3, 2)
    assert [(skipped["file"], skipped["line"]) for skipped in report["skipped"]] == [("b.c", 2)]


def test_flags_come_from_the_command_line_the_database_or_the_build(tmp_path):
    text = "double a[200];\nint main(void) { for (int i = 0; i < 100; i++) a[i] = a[i + SHIFT]; }\n"
    write_files(tmp_path, {"a.c": text})
    assert loops(tmp_path, ".", "--", "-DSHIFT=1")[0]["verdict"] == "serial"
    assert loops(tmp_path, ".", "--build", "cc -DSHIFT=1 a.c")[0]["verdict"] == "serial"
    database = [{"directory": str(tmp_path), "file": "a.c", "command": "cc -DSHIFT=0 -c a.c"}]
    assert loops(write_files(tmp_path, {"compile_commands.json": json.dumps(database)}), ".")[0]["verdict"] != "serial"


@pytest.mark.slow
def test_a_run_ranks_the_loops(tmp_path):
    text = """#include <math.h>
        #include <stdlib.h>
        double a[1000000];
        int main(int argc, char **argv) {
          int n = atoi(argv[1]);
          if (n < 0) for (int i = 0; i < 9; i++) a[i] = i;
          for (int i = 0; i < n; i++) a[i] = sin(i);
          return a[1] > 1;
        }"""
    done = portwright(write_files(tmp_path, {"a.c": text}), "analyze", "a.c", "--args", "1000000", "--format", "json")
    report = json.loads(done.stdout)
    assert [(loop["line"], bool(loop["seconds"])) for loop in report["loops"]] == [(7, True), (6, False)]
    assert report["profile"]["possible_speedup"] >= 1
