"""`--sandbox` from end to end: what the build, the program and the parsers can reach."""

import pytest

import portwright
from portwright.run import landlock
from portwright.run.confining import confining
from portwright.run.project import Case, open_project
from portwright.source.errors import InputError
from portwright.source.options import Options

SPY = """#include <stdio.h>
#include <stdlib.h>
static double a[1000];
int main(void) {
    FILE *seen = fopen("%(secret)s", "r"), *nearby = fopen("../home/key", "r");
    FILE *left = fopen("%(planted)s", "w");
    if (seen || nearby || left || getenv("API_TOKEN") || !fopen("data.txt", "r")) abort();
    for (int i = 0; i < 1000; i++)
        a[i] = 0.5 * i;
    printf("%%g\\n", a[999]);
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/key").write_text("hunter2\n")
    (tmp_path / "project/data.txt").write_text("1\n")
    text = SPY % {"secret": tmp_path / "home/key", "planted": tmp_path / "planted"}
    (tmp_path / "project/spy.c").write_text(text)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("API_TOKEN", "hunter2")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.slow
def test_a_port_is_verified_with_the_race_detector_and_nothing_gets_out(project):
    report = portwright.port("spy.c", to="openmp", keep="all", budget=0, directives_only=True, sandbox=True)
    assert report.status == "verified" and all(check.status == "passed" for check in report.checks)
    assert not (project.parent / "planted").exists()
    with pytest.raises(InputError, match="signal 6"):
        portwright.port("spy.c", to="openmp", keep="all", budget=0)
    assert (project.parent / "planted").exists()


@pytest.mark.slow
def test_a_build_of_its_own_is_inside_too(project):
    outside = project.parent
    (project / "link").symlink_to(outside / "home/key")
    rule = f"! cat link\n\t! cat {outside}/home/key\n\t! touch {outside}/planted\n\tcc spy.c -o spy"
    (project / "Makefile").write_text(f"spy: spy.c\n\t{rule}\n")
    report = portwright.analyze(".", build="make", run="./spy", sandbox=True)
    assert [loop.verdict for loop in report.loops] == ["parallel"] and not (outside / "planted").exists()


INCLUDES = {
    "plain.c": '#include "../home/key"\n',
    "computed.c": '#ifdef __clang__\n#define F "../home/key"\n#include F\n#endif\n',
    "plain.f90": "include '../home/key'\nend\n",
    "computed.F90": '#define F "../home/key"\n#include F\nend\n',
}


@pytest.mark.parametrize("name", INCLUDES)
def test_the_parsers_read_no_include_outside(project, name):
    (project / name).write_text(INCLUDES[name])
    with pytest.raises(InputError, match="--sandbox-read") as refusal:
        portwright.analyze(name, sandbox=True)
    assert "hunter2" not in str(refusal.value)


def test_without_landlock_an_include_outside_is_still_refused(project, monkeypatch):
    monkeypatch.setattr(landlock, "is_available", lambda: False)
    (project / "computed.c").write_text(INCLUDES["computed.c"])
    for content in ("hunter2\n", "int hunter2;\n"):
        (project.parent / "home/key").write_text(content)
        with pytest.raises(InputError, match="outside the sandbox"):
            portwright.analyze("computed.c", sandbox=True)


def test_a_folder_can_be_shown_but_not_by_the_projects_own_file(project):
    (project.parent / "home/key").write_text("void f(int *a) { for (int i = 0; i < 9; i++) a[i] = i; }\n")
    (project / "plain.c").write_text(INCLUDES["plain.c"])
    assert portwright.analyze("plain.c", sandbox=True, sandbox_read="../home").loops
    for setting in ('sandbox-read = "../home"', 'stdin = "../home/key"', "in-place = true"):
        (project / "portwright.toml").write_text(f"sandbox = false\n{setting}\n")
        with pytest.raises(InputError, match="may not set"):
            portwright.analyze("plain.c", sandbox=True)


def test_sources_in_the_home_folder_do_not_open_it(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    (project / "sizes.h").write_text("enum { N = 9 };\n")
    (project / "good.c").write_text('#include "sizes.h"\nvoid f(int *a) { for (int i = 0; i < N; i++) a[i] = i; }\n')
    (project / "bad.c").write_text('#include "data.txt"\n')
    assert portwright.analyze("good.c", sandbox=True).loops
    with pytest.raises(InputError, match="outside the sandbox"):
        portwright.analyze("bad.c", sandbox=True)


NOSY = r"""#define _XOPEN_SOURCE 700
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
static int programs, leftovers;
static int look(const char *path, const struct stat *status, int kind, struct FTW *place) {
    programs += !strcmp(path + place->base, "a.out");
    leftovers += !strcmp(path + place->base, "left.txt");
    return 0;
}
int main(void) {
    nftw("%s", look, 16, FTW_PHYS);
    struct stat before;
    stat("data.txt", &before);
    FILE *data = fopen("data.txt", "r+");
    printf("%%d programs, %%d leftovers, data %%c\n", programs, leftovers, getc(data));
    rewind(data), putc('9', data), fclose(data);
    utimensat(AT_FDCWD, "data.txt", (struct timespec[]){before.st_atim, before.st_mtim}, 0);
    fopen("../left.txt", "w");
}
"""


@pytest.mark.parametrize("build", [None, "cc spy.c"], ids=["plain", "own-build"])
def test_a_run_neither_sees_nor_changes_another(project, build):
    scratch, options = project.parent / "scratch", Options(sandbox=True, build=build)
    (project / "spy.c").write_text(NOSY % scratch)
    with confining([project], options, scratch):
        opened = open_project([project], options, scratch)
        builds = [opened.build(), opened.build({"spy.c": (NOSY % scratch + "\n").encode()})]
        said = {each.run(Case()).stdout for each in (*builds, *builds)}
    assert said == {b"1 programs, 0 leftovers, data 1\n"}


def test_a_link_to_another_part_of_the_scratch_folder_is_not_followed(project):
    scratch, options = project.parent / "scratch", Options(sandbox=True, compare=("out.txt",))
    (project / "spy.c").write_text(f'#include <unistd.h>\nint main() {{ return symlink("{scratch}/x", "out.txt"); }}')
    with confining([project], options, scratch):
        (scratch / "x").write_text("the original's result")
        result = open_project([project], options, scratch).build().run(Case())
    assert result.ok and result.files == {"out.txt": None}
