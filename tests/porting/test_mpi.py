"""`port --to mpi`: whole ports, refusals, and what a port sends and holds."""

import json
import subprocess
from pathlib import Path

import pytest

import portwright as api
from portwright.plan.mpi import footprints
from portwright.plan.mpi.model import UndecomposableError
from support.command import portwright
from support.ranks import build, compile_layer, decompose, run

HEAT = Path(__file__).parents[2] / "examples" / "heat.c"
CUBE = """#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int n = atoi(argv[1]), steps = atoi(argv[2]);
    double (*u)[n][n] = calloc(n, sizeof *u), (*v)[n][n] = calloc(n, sizeof *v), check = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                u[i][j][k] = v[i][j][k] = (i + j * k) % 5;
    for (int t = 0; t < steps; t++) {
        for (int i = 2; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                for (int k = 1; k < n - 1; k++)
                    v[i][j][k] = (u[i - 2][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j][k + 1]) / 4;
        double (*old)[n][n] = u;
        u = v, v = old;
    }
    for (int i = 0; i < n * (argc > 3); i++)
        for (int j = 0; j < n; j++)
            check = check / 2 + u[i][j][j];
    if (argc > 3)
        printf("%.17g\\n", check);
}
"""


def program(body, before=""):
    head = "#include <stdio.h>\n#include <stdlib.h>\n"
    return f"{head}{before}\nint main(int argc, char **argv) {{\nint n = 20 + argc;\n{body}\nreturn 0;\n}}\n"


@pytest.mark.slow
def test_a_port_builds_with_mpicc_alone_and_explains_itself(tmp_path):
    launcher = tmp_path / "launch"
    launcher.write_text(
        f'#!/bin/sh\necho "$1" >> {tmp_path}/launches\nn=${{1#--tasks=}}; shift\nexec mpiexec -n $n "$@"\n'
    )
    launcher.chmod(0o755)
    words = (
        "--to",
        "mpi",
        "--to",
        "openmp",
        "--keep",
        "all",
        "--args",
        "23 4",
        "--launcher",
        f"{launcher} --tasks={{ranks}}",
    )
    done = portwright(tmp_path, "port", HEAT, *words, "-o", "port")
    assert done.returncode == 0, done.stdout
    assert b"a halo of 1 before it and 1 after" in done.stdout
    assert set((tmp_path / "launches").read_text().split()) == {f"--tasks={ranks}" for ranks in (1, 2, 3, 5)}
    report = json.loads((tmp_path / "port" / "portwright-report.json").read_text())
    assert {check["name"]: check["status"] for check in report["checks"]} == dict.fromkeys(
        ("output", "messages", "loops", "coverage"), "passed"
    )
    assert {one["name"]: one["placement"] for one in report["mpi"]["arrays"]} == dict.fromkeys(
        ("old", "next"), "distributed"
    )
    assert [(one["ranks"], one["bytes"] > 0) for one in report["mpi"]["runs"]] == [
        (1, False),
        (2, True),
        (3, True),
        (5, True),
    ]
    assert "#pragma omp parallel for" in (tmp_path / "port" / "heat.c").read_text()
    subprocess.run(["mpicc", "-fopenmp", "heat.c", "-o", "program", "-lm"], cwd=tmp_path / "port", check=True)
    original = build(tmp_path / "original", [HEAT], mpi=False)
    for args in ((9, 2), (2,)):
        assert run(tmp_path / "port", 2, args=args)[0] == run(original, args=args)[0]


@pytest.mark.slow
def test_a_missing_halo_is_caught_although_the_program_prints_nothing(tmp_path, monkeypatch):
    merged = footprints.Footprints.merged

    def without_halos(self, reaches, *, written):
        return merged(self, [one for one in reaches if one.ends and one.ends[0].constant == 0], written=written)

    monkeypatch.setattr(footprints.Footprints, "merged", without_halos)
    monkeypatch.setattr("portwright.porting.mpi.job.find_guilty", lambda splits, fault: {})
    (tmp_path / "cube.c").write_text(CUBE)
    report = api.port(tmp_path / "cube.c", to=["mpi"], keep="all", args=["9 2"])
    assert [(check.name, check.status) for check in report.checks][-2:] == [("messages", "passed"), ("loops", "failed")]
    assert "line 11 writes other values" in report.checks[-1].detail
    assert report.status != "verified" and not report.diff


def test_messages_are_exactly_the_faces_and_a_rank_holds_only_its_block(tmp_path):
    (source := tmp_path / "cube.c").write_text(CUBE)
    decompose([source], port := tmp_path / "port")
    build(port, [port / "cube.c"], "-O1", compile_layer(tmp_path), mpi=True)
    few, more = (run(port, 4, args=(20, steps))[1] for steps in (3, 5))
    boundaries, planes = 3, 2 + 1
    assert more.bytes - few.bytes == 2 * boundaries * planes * 18 * 18 * 8
    assert more.messages - few.messages == 2 * boundaries * 2
    seen, large = run(port, 4, args=(200, 1, "check"))
    assert seen == run(build(tmp_path / "original", [source], "-O1", mpi=False), args=(200, 1, "check"))[0]
    assert large.peak_bytes - few.peak_bytes < 0.33 * 2 * 200**3 * 8


def test_a_program_that_cannot_be_decomposed_gets_the_blocking_access(tmp_path):
    body = """double a[30][30];
for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = i;
for (int t = 0; t < n; t++)
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++)
            a[i][j] = a[i - 1][j] + a[i][j - 1] - a[i][j];
printf("%g\\n", a[9][9]);"""
    (tmp_path / "sweep.c").write_text(program(body))
    done = portwright(tmp_path, "port", "sweep.c", "--to", "mpi", "--keep", "all", "-o", "port")
    assert done.returncode == 1
    summary = json.loads((tmp_path / "port" / "portwright-report.json").read_text())["summary"]
    assert "sweep.c:9" in summary and "`a[i - 1][j]` (line 11)" in summary
    assert [path.name for path in (tmp_path / "port").iterdir()] == ["portwright-report.json"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (
            "double *a = malloc(800);\na = realloc(a, 900);\nfor (int i = 0; i < n; i++) if (i < argc) a[i] = i;",
            "not certain",
        ),
        ("char **a = malloc(800);\nfor (int i = 0; i < n; i++) a[i] = argv[0];", "more than numbers"),
        (
            "double a[99];\n// portwright: safe\nfor (int i = 0; i < n; i++) a[(int)(i * 1.5)] = i;\nn = a[3];",
            "not certain",
        ),
    ],
)
def test_writes_that_cannot_be_sent_are_refused(tmp_path, body, why):
    (source := tmp_path / "p.c").write_text(program(body))
    plan = decompose([source])
    assert not plan.splits
    assert why in "".join(plan.refused.values())


def test_an_array_that_unseen_code_may_keep_is_replicated_with_the_reason(tmp_path):
    body = "double *a = malloc(800);\nfor (int i = 0; i < n; i++) a[i] = i;\nsetvbuf(stdout, (char *)a, _IOFBF, 8);"
    (source := tmp_path / "p.c").write_text(program(body))
    (placement,) = decompose([source]).placements
    assert (placement.name, placement.why_replicated) == ("a", "it is handed to `setvbuf`, which is not visible")


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("p.c", program("launch(n);", "void launch(int);"), "p.c:6: `launch` is not visible"),
        ("p.c", program('fopen("/dev/urandom", "rb");'), "/dev/urandom cannot be copied"),
        ("p.c", "void f(double *a) { for (int i = 0; i < 99; i++) a[i] = 0; }", "whole program"),
        ("p.f90", "write (12, *) 1\nend\n", "unit 12 is used but never opened"),
        ("p.f90", "call execute_command_line('true')\nend\n", "execute_command_line"),
    ],
)
def test_what_would_happen_on_every_rank_is_refused(tmp_path, name, text, why):
    (source := tmp_path / name).write_text(text)
    with pytest.raises(UndecomposableError, match=why):
        decompose([source])


def test_a_branch_that_was_off_and_reads_a_distributed_array_stops_the_build(tmp_path):
    branches = '#ifdef SHOW\nprintf("%g", a[3]);\n#endif\n#ifdef GREET\nputs("hello");\n#endif'
    (source := tmp_path / "p.c").write_text(
        program(f"double *a = malloc(800);\nfor (int i = 0; i < n; i++) a[i] = i;\n{branches}")
    )
    decompose([source], port := tmp_path / "port")
    for flag, stops in (("-DSHOW", True), ("-DGREET", False)):
        done = subprocess.run(["mpicc", "-fsyntax-only", flag, "p.c"], cwd=port, capture_output=True, text=True)
        assert (done.returncode != 0, "port the original again" in done.stderr) == (stops, stops)
