import json
import shlex
import subprocess
import sys

import pytest

from support.command import COMMAND, portwright
from support.folders import contents, write_files

FILES = {"a.c": "int main(void) { return 0; }\n", "lib/b.c": "", "notes.txt": "", "empty/readme": ""}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("analyze missing.c", "missing.c: no such file"),
        ("analyze notes.txt", "notes.txt: this is not a C, C++ or Fortran"),
        ("analyze empty", "holds no C, C++ or Fortran"),
        ("analyze a.c -DN=3", "No such option"),
        ("analyze a.c --run ./a", "--run needs --build"),
        ("analyze a.c --stdin nothing", "nothing: no such file"),
        ("analyze a.c --stdin /dev/null", "needs a plain file"),
        ("analyze a.c --config nothing.toml", "nothing.toml: cannot be read"),
        ("analyze a.c --args 'open", "no closing quotation"),
        ("port  --to openmp --in-place", "a path is empty"),
        ("port a.c", "add --to openmp"),
        ("port a.c --to cpp", "translates Fortran"),
        ("port a.c --to opnemp", "`opnemp` is not a target"),
        ("port a.c --to openmp --engine both", "needs a model"),
        ("port a.c --to openmp --engine model --model m --base-url u", "not an HTTP address"),
        ("port a.c --to openmp -o out --in-place", "exclude each other"),
        ("port a.c --to openmp -o .", "holds the sources"),
        ("port . --to openmp -o lib", "holds the sources"),
        ("port a.c --to openmp -o notes.txt", "is a file"),
        ("port a.c --to openmp --timeout 0", "greater than 0"),
        ("port a.c --to openmp --only a.c:main:123456", "no loop has the id"),
        ("port a.c --to openmp --pure nowhere", "no function `nowhere`"),
    ],
)
def test_bad_usage_is_explained_and_touches_nothing(tmp_path, words, message):
    before = contents(write_files(tmp_path, FILES))
    done = portwright(tmp_path, *words.split(" "))
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode()
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("words", "status"), [("a.c >&-", 0), ("missing.c 2>&-", 2)])
def test_closed_stream_changes_neither_the_status_nor_the_other(tmp_path, words, status):
    script = f"{shlex.join(COMMAND)} analyze {words}"
    done = subprocess.run(script, shell=True, cwd=write_files(tmp_path, FILES), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, b"", b"")


def test_output_folder_that_is_a_link_to_itself_is_refused(tmp_path):
    (write_files(tmp_path, FILES) / "out").symlink_to("out")
    assert portwright(tmp_path, "port", "a.c", "--to", "openmp", "-o", "out").returncode == 2


def test_help_loads_nothing_heavy():
    heavy = "{'pydantic', 'islpy', 'clang', 'fparser', 'numpy'}"
    script = f"import sys, portwright.cli.main, portwright.cli.commands; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_doctor_finds_the_tools(tmp_path):
    done = portwright(tmp_path, "doctor", "--format", "json")
    problems = {tool["name"]: tool["problem"] for tool in json.loads(done.stdout)["tools"]}
    names = ("gcc", "g++", "gfortran", "clang", "bwrap", "make", "cmake", "offload")
    assert (done.returncode, {name: problems[name] for name in names}) == (0, dict.fromkeys(names, ""))


def test_doctor_says_how_to_install_what_is_missing(tmp_path):
    done = portwright(tmp_path, "doctor", env={"PATH": str(tmp_path)})
    assert done.returncode == 3
    assert b"apt-get install gcc g++ gfortran" in done.stdout and b"conda-forge gcc gxx gfortran" in done.stdout
