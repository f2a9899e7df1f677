import json

import pytest

from portwright.run import plain, process, toolchain
from portwright.run.project import BuildError, Recipe, open_project
from portwright.source.errors import InputError
from portwright.source.includes import fortran_modules
from portwright.source.options import Options
from support.folders import contents, write_files

SHOW = '#include <stdio.h>\n{}\nint main(int argc, char **argv) {{ printf("%d\\n", {}); return 0; }}\n'


@pytest.fixture
def opened(tmp_path, monkeypatch):
    def open_files(files, paths=(".",), **options):
        monkeypatch.chdir(write_files(tmp_path / "work", files))
        return open_project(paths, Options(**options), tmp_path / "scratch")

    return open_files


def printed(project, overlay=None, recipe=None):
    result = project.build(overlay, recipe).run(project.cases[0])
    assert result.ok, result
    return result.stdout.decode().split()


def test_overlays_reach_headers_by_every_route(opened):
    includes = '#include "../up.h"\n#include <far.h>\n#define NAME "made.h"\n#include NAME'
    files = {
        "src/a.c": SHOW.format(includes, "UP + FAR + MADE"),
        "up.h": "#define UP 1",
        "src/inc/far.h": "#define FAR 10",
        "src/made.h": "#define MADE 100",
    }
    project = opened(files, ["src/a.c"], flags=("-I", "src/inc"))
    before = contents(project.root)
    assert printed(project) == ["111"]
    changes = {"up.h": b"#define UP 2", "src/inc/far.h": b"#define FAR 20", "src/made.h": b"#define MADE 200"}
    assert printed(project, changes) == ["222"]
    assert contents(project.root) == before


def test_both_sides_have_one_name_folder_and_date(opened):
    text = """#include <stdio.h>
        #include <unistd.h>
        #include <where.h>
        int main(int argc, char **argv) { printf("%s %s %s %s %s", __FILE__, h, argv[0], getcwd(0, 0), __TIME__); }"""
    project = opened({"-a b.c": text, "inc/where.h": "const char *h = __FILE__;"}, flags=("-Iinc",))
    assert printed(project) == printed(project, {"-a b.c": text.encode() + b"int more;"}, Recipe(flags=("-fopenmp",)))


def test_header_through_a_linked_folder(opened, tmp_path):
    write_files(tmp_path, {"library/k.h": "#define K 4", "work/a.c": SHOW.format('#include "link/k.h"', "K")})
    (tmp_path / "work/link").symlink_to("../library")
    assert printed(opened({})) == ["4"]


def test_user_flags_beat_the_defaults(opened):
    text = SHOW.format("#ifndef __OPTIMIZE__\n#define __OPTIMIZE__ 0\n#endif", "__OPTIMIZE__")
    assert printed(opened({"a.c": text})) == ["1"]
    assert printed(opened({}, flags=("-O0",))) == ["0"]


def test_each_run_starts_from_the_same_data(opened, tmp_path):
    text = """#include <stdio.h>
        int main(int argc, char **argv) {
          int a, b, c;
          fscanf(fopen(argv[1], "r"), "%d", &a); fscanf(fopen("deep/named.txt", "r"), "%d", &b); scanf("%d", &c);
          fprintf(fopen(argv[1], "w"), "9");
          fprintf(fopen(argv[2], "w"), "spoilt");
          fprintf(fopen("log", "a"), "%d", a + b + c);
        }"""
    files = {"src/a.c": text, "data/n": "1", "deep/named.txt": "20", "in": "300", "src/stale": "old", "mine": "kept"}
    project = opened(files, ["src"], args=(f"data/n {tmp_path}/work/mine",), stdin="in", compare=("log", "stale"))
    build = project.build()
    for _ in range(2):
        assert build.run(project.cases[0]).files == {"log": b"321", "stale": None}
    assert contents(tmp_path / "work") == {name: text.encode() for name, text in files.items()}


MIXED = {
    "a_main.f90": """program p
        use &
          middle
        interface
          integer(4) function triple(x) bind(c)
            integer(4), value :: x
          end function
        end interface
        print '(i0)', triple(two)
        end""",
    "b.F90": "module middle\nuse base\ninteger, parameter :: two = 2 * one\nend module\n",
    "c.f": "      MODULE BASE\n      INCLUDE 'one.inc'\n      END\n",
    "one.inc": "      INTEGER, PARAMETER :: ONE = 1\n",
    "d.cpp": 'extern "C" int three;\nextern "C" int triple(int x) { return *new int(three * x); }\n',
    "e.c": "int three = 3;\n",
}


def test_mixed_languages_and_modules_in_order(opened):
    project = opened(MIXED, flags=("-std=c++17", "-O0"))
    assert printed(project) == ["6"]
    assert printed(project, {"one.inc": b"      INTEGER, PARAMETER :: ONE = 7\n"}) == ["42"]
    assert printed(project) == ["6"]


def test_only_changed_files_are_compiled_again(opened, monkeypatch):
    project = opened(MIXED)
    project.build()
    commands = []
    launch = plain.launch
    monkeypatch.setattr(plain, "launch", lambda argv, cwd, **more: commands.append(argv) or launch(argv, cwd, **more))
    assert printed(project, {"e.c": b"int three = 4;"}) == ["8"]
    assert [argv[-4] for argv in commands if "-c" in argv] == ["e.c"]


def test_race_in_fortran_is_seen_when_clang_links(opened):
    text = "n = 0\n!$omp parallel do num_threads(2) {}\ndo i = 1, 100\nn = n + i\nend do\nprint *, n\nend\n"
    project = opened({"a.f90": text.format("")}, flags=("-O0", "-fno-tree-pre", "-ffree-line-length-none"))
    detector = toolchain.race_detector()
    recipe = Recipe("clang", ("-fopenmp", "-fsanitize=thread"))
    racy, sound = (
        project.build(overlay, recipe).run(project.cases[0], detector.env, prefix=detector.prefix)
        for overlay in ({}, {"a.f90": text.format("reduction(+:n)").encode()})
    )
    assert b"data race" in racy.stderr
    assert sound.ok and sound.stdout.split() == [b"5050"]


def test_generated_main_includes_a_source_and_links_extras(opened, tmp_path):
    project = opened({"lib/k.c": "static int k(void) { return K; }"}, flags=("-DK=1",))
    harness = project.with_main(
        "main.c", SHOW.format('#include "lib/k.c"\nint e(void);', "k() + e()").encode(), ["lib/k.c"]
    )
    extra = write_files(tmp_path, {"extra.c": "int e(void) { return 10; }"}) / "extra.c"
    assert printed(harness, {}, Recipe(extra=(extra,))) == ["11"]
    assert printed(harness, {"lib/k.c": b"static int k(void) { return 2; }"}, Recipe(extra=(extra,))) == ["12"]


def test_folder_leaves_out_included_sources_and_earlier_ports(opened):
    files = {
        "a.c": '#include "part.c"',
        "part.c": "",
        "out/a.c": "",
        "out/portwright-report.json": "{}",
        ".git/x.c": "",
    }
    assert [unit.path.name for unit in opened(files).units] == ["a.c"]


def test_compile_database_gives_files_and_flags(opened, tmp_path):
    directory = str(tmp_path / "work" / "build")
    entries = [
        {"directory": directory, "file": "../a.c", "command": "ccache cc -I../inc '-DA=1 + 1' -MD -o a.o -c ../a.c"},
        {"directory": directory, "file": "../b.c", "arguments": ["gcc", "-D", "A=40", "-c", "../b.c"]},
    ]
    files = {
        "a.c": SHOW.format('#include "b.h"', "A + b"),
        "inc/b.h": "extern int b;",
        "b.c": "int b = A;",
        "unused.c": "broken",
        "build/compile_commands.json": "\ufeff" + json.dumps(entries),
    }
    assert printed(opened(files)) == ["42"]


@pytest.mark.parametrize("text", ["[\n{", "{}", '[{"file": "a.c"}]', "[3]"])
def test_damaged_compile_database_is_named(opened, text):
    with pytest.raises(InputError, match=r"compile_commands\.json"):
        opened({"a.c": "", "compile_commands.json": text})


@pytest.mark.parametrize(("name", "text"), [("a.c", "\n\nint x = y;"), ("a.f90", "\n\nx = = 1\nend")])
def test_failed_build_names_file_and_line(opened, name, text):
    with pytest.raises(BuildError) as caught:
        opened({name: text}).build()
    assert (caught.value.file, caught.value.line) == (name, 3)


def test_fingerprint_follows_data(opened):
    prints = [opened({"a.c": "", "in.txt": data}).fingerprint for data in ("1", "2", "1")]
    assert prints[0] == prints[2] != prints[1]


@pytest.mark.parametrize("changed", ["MODE", "table.txt", "libown.a", "nothing"])
def test_fingerprint_follows_what_lies_outside_the_copy(opened, tmp_path_factory, monkeypatch, changed):
    outside = write_files(tmp_path_factory.mktemp("outside"), {"table.txt": "1", "libown.a": "1"})
    files = {"a.c": f'char *names[] = {{"{outside}/table.txt", "/proc/uptime", "/", "/{"x" * 300}"}};'}
    flags = ("-L", str(outside), "-lown")
    before = opened(files, flags=flags).fingerprint
    write_files(outside, {changed: "2"})
    monkeypatch.setenv("MODE" if changed == "MODE" else "OLDPWD", "2")
    assert (opened(files, flags=flags).fingerprint == before) == (changed == "nothing")


def test_module_scan():
    text = b"""MODULE Alpha ! first
      use, intrinsic :: iso_c_binding; USE beta, only: x
      module procedure f
      module = 3
      user = 1
    end module alpha
    submodule (gamma:delta) epsilon"""
    assert fortran_modules([text]) == ({"alpha", "gamma@epsilon"}, {"iso_c_binding", "beta", "gamma@delta"})


def test_race_detector_that_misses_once_is_still_found(monkeypatch):
    run, missed = process.run, set()

    def missing_once(argv, **options):
        if argv[-1] == "race" and argv[0] not in missed:
            missed.add(argv[0])
            return run(argv[:-1], **options)
        return run(argv, **options)

    monkeypatch.setattr(process, "run", missing_once)
    assert toolchain.race_detector.__wrapped__() is not None and missed
