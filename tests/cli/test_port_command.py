import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.command import COMMAND, portwright
from support.folders import contents, eventually, is_alive, write_files

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICKLY = ("--to", "openmp", "--keep", "all", "--directives-only", "--budget", "0")
PROGRAM = """#include <stdio.h>
#include "inc/size.h"
/* café */
int a[N];
int main(void) {
\tfor (int i = 0; i < N; i++)
\t\ta[i] = i % 7 * i;
\tprintf("%d %d\\n", a[10], a[N - 1]);
\treturn 0;
}"""
FILES = {"a.c": PROGRAM, "inc/size.h": "#define N 200000\n"}
ENDLESS = """#include <stdio.h>
#include <unistd.h>
int a[100000];
int main(void) {
  for (int i = 0; i < 100000; i++) a[i] = i;
  FILE *pids = fopen(PIDS, "a");
  fork();
  fprintf(pids, "%d\\n", getpid());
  fclose(pids);
  for (;;) sleep(1 + a[0]);
}
"""


def report_in(folder):
    return json.loads((folder / "portwright-report.json").read_text())


def shell(folder, command):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout


@pytest.mark.parametrize(("name", "encoding"), [('src/é "1".c', "latin-1"), ("src/-a.c", "utf-8-sig")])
def test_diff_applies_and_keeps_every_original_byte(tmp_path, name, encoding):
    original = PROGRAM.replace("\n", "\r\n").encode(encoding)
    before = contents(write_files(tmp_path, {name: original, "src/inc/size.h": FILES["inc/size.h"]}))
    done = portwright(tmp_path, "port", name, *QUICKLY)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path) == before
    subprocess.run(["git", "apply"], input=done.stdout, cwd=tmp_path, check=True, capture_output=True)
    lines = (tmp_path / name).read_bytes().split(b"\r\n")
    assert any(b"#pragma omp" in line for line in lines)
    assert [line for line in lines if line in original.split(b"\r\n")] == original.split(b"\r\n")
    assert not any(b"\n" in line for line in lines)


def test_output_folder_builds_alone_and_is_rerun_safely(tmp_path):
    out = write_files(tmp_path / "out", {"mine.txt": "kept"})
    write_files(tmp_path / "src", FILES)
    assert portwright(tmp_path, "port", "src", "-o", "out", *QUICKLY).returncode == 0
    assert (report_in(out)["status"], report_in(out)["files"]) == ("verified", ["a.c", "inc/size.h"])
    assert shell(out, "gcc -fopenmp a.c -o ../a && ../a") == b"30 399998\n"

    write_files(tmp_path / "src", {"a.c": "int main(void) { return 0; }"})
    assert portwright(tmp_path, "port", "src", "-o", "out", *QUICKLY).returncode == 1
    assert (report_in(out)["status"], set(contents(out))) == ("unchanged", {"mine.txt", "portwright-report.json"})

    write_files(out, {"a.c": "mine too"})
    done = portwright(tmp_path, "port", "src", "-o", "out", *QUICKLY)
    assert (done.returncode, (out / "a.c").read_text()) == (2, "mine too")
    assert "overwrite" in report_in(out)["summary"]


def test_in_place_keeps_the_mode_and_porting_twice_changes_nothing(tmp_path):
    (write_files(tmp_path, FILES) / "a.c").chmod(0o640)
    assert portwright(tmp_path, "port", "a.c", "--in-place", *QUICKLY).returncode == 0
    ported = contents(tmp_path)
    assert b"#pragma omp" in ported["a.c"] and set(ported) == set(FILES)
    assert (tmp_path / "a.c").stat().st_mode & 0o777 == 0o640
    assert portwright(tmp_path, "port", "a.c", "--in-place", *QUICKLY).returncode == 1
    assert contents(tmp_path) == ported


def test_in_place_spares_a_file_edited_meanwhile(tmp_path):
    import portwright as package

    def edit(message):
        if (tmp_path / "a.c").read_text() == PROGRAM and not message.startswith("Reading"):
            (tmp_path / "a.c").write_text(PROGRAM + "\n/* later */")

    write_files(tmp_path, FILES)
    with pytest.raises(package.InputError, match="changed while"):
        package.port(tmp_path, to="openmp", keep="all", budget=0, in_place=True, progress=edit)
    assert (tmp_path / "a.c").read_text() == PROGRAM + "\n/* later */"


@pytest.mark.parametrize(
    ("ending", "message"),
    [("void absent(void); absent();", "absent"), ("*(volatile int *)0 = 1;", "Segmentation fault")],
)
def test_original_that_fails_is_status_2(tmp_path, ending, message):
    before = contents(write_files(tmp_path, {**FILES, "a.c": PROGRAM.replace("return 0;", ending)}))
    done = portwright(tmp_path, "port", "a.c", "--in-place", *QUICKLY)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode() and b"a.c" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("number", "status"), [(None, 3), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_endless_original_leaves_nothing_behind(tmp_path, number, status):
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    write_files(tmp_path, {"src/a.c": ENDLESS.replace("PIDS", f'"{pids}"'), "pids": ""})
    words = ["port", "src", "-o", "out", *QUICKLY, "--timeout", "100" if number else "1"]
    env = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(
        [*COMMAND, *words],
        cwd=tmp_path,
        env=env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert eventually(lambda: len(pids.read_text().split()) >= 2)
        if number:
            command.send_signal(number)
        assert b"Traceback" not in command.communicate(timeout=60)[1]
    assert command.returncode == status
    assert eventually(lambda: not any(map(is_alive, pids.read_text().split())), 5)
    assert (list(scratch.iterdir()), report_in(tmp_path / "out")["status"]) == ([], "inconclusive")


def test_missing_compiler_is_status_3(tmp_path):
    write_files(tmp_path, {"a.f90": "real a(99999)\ndo i = 1, 99999\na(i) = i\nend do\nprint *, a(9)\nend\n"})
    done = portwright(tmp_path, "port", "a.f90", *QUICKLY, env={"PATH": str(tmp_path)})
    assert done.returncode == 3 and b"portwright doctor" in done.stderr


def test_cmake_project_with_a_loop_in_a_shared_header(tmp_path):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nconfigure_file(size.in size.h)\n"
        "include_directories(include ${CMAKE_BINARY_DIR})\nadd_executable(app main.c other.c)\n",
        "size.in": "#define N 200000\n",
        "include/fill.h": '#include "size.h"\nstatic void fill(int *a, int k) {\n'
        "  for (int i = 0; i < N; i++)\n    a[i] = i * k;\n}\n",
        "other.c": '#include "fill.h"\nint other(void) { static int b[N]; fill(b, 2); return b[7]; }\n',
        "main.c": '#include <stdio.h>\n#include "fill.h"\nint other(void), a[N];\n'
        'int main(void) { int k; scanf("%d", &k); fill(a, k); printf("%d", a[1] + other()); }\n',
        "input": "3",
    }
    before = contents(write_files(tmp_path / "p", files))
    build = ("--build", "cmake -B b && cmake --build b", "--run", "b/app", "--stdin", "input")
    done = portwright(tmp_path / "p", "port", ".", "-o", "../out", *build, *QUICKLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "out/include/fill.h").read_text().count("#pragma omp") == 1
    assert shell(tmp_path / "out", "gcc -fopenmp -Iinclude -Ib *.c && echo 3 | ./a.out") == b"17"
    assert contents(tmp_path / "p") == before


def test_fortran_example(tmp_path):
    text = (EXAMPLES / "stars.f90").read_text().replace("n = 3000, steps = 10", "n = 400, steps = 2")
    done = portwright(write_files(tmp_path, {"stars.f90": text}), "port", "stars.f90", "-o", "out", *QUICKLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "!$omp" in (tmp_path / "out/stars.f90").read_text().lower()
    original, ported = (shell(tmp_path, f"gfortran {what}stars.f90 && ./a.out") for what in ("", "-fopenmp out/"))
    assert float(ported.split()[-1]) == pytest.approx(float(original.split()[-1]), rel=1e-10)


@pytest.mark.parametrize("flag", ["-static", "-fsanitize=address"])
def test_flags_that_clash_with_the_test_builds(tmp_path, flag):
    done = portwright(write_files(tmp_path, FILES), "port", "a.c", "-o", "out", *QUICKLY, "--", flag)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "#pragma omp" in (tmp_path / "out/a.c").read_text()


def test_translation_removes_no_file_behind_a_link_and_its_headers_are_not_the_users(tmp_path):
    import portwright as package

    text = "program p\nreal(8) a(9)\ndo i = 1, 9\na(i) = i\nend do\nprint *, a\nend\n"
    write_files(tmp_path, {"common/p.f90": text, "app/notes": ""})
    (tmp_path / "app/p.f90").symlink_to("../common/p.f90")
    diff = portwright(tmp_path, "port", "app", "--to", "cpp").stdout
    assert b"+++ b/app/p.cpp" in diff and b"common/p.f90" not in diff
    said = portwright(tmp_path, "port", "app", "--to", "cpp", "--in-place").stdout.decode().splitlines()
    assert "app/p.cpp" in said[-2] and said[-1] == "Removed app/p.f90"
    assert (tmp_path / "common/p.f90").read_text() == text and not (tmp_path / "app/p.f90").is_symlink()

    assert [loop.file for loop in package.analyze(tmp_path / "app").loops] == ["p.cpp"]
    again = package.port(tmp_path / "app", to="openmp", keep="all", budget=0, progress=None)
    assert [loop.file for loop in again.loops] == ["p.cpp"] and set(again.files) <= {"p.cpp"}
    assert not any("portwright/" in note for note in again.notes)
