import re

import pytest

from portwright import PortReport
from portwright.porting import results as r
from portwright.porting.scaling import scaling
from portwright.report.html import plots, words
from portwright.report.html.page import to_html
from portwright.source.options import Options
from portwright.source.targets import TARGETS
from support.pages import marked, part, sections, text_of
from support.reports import filled, one_of_each, port_report


def page_of(report, **options):
    return to_html(report, Options(**options))


def bare(**given):
    fields = {"status": "verified", "target": "openmp", "summary": "", "loops": [], "checks": [], "toolchain": {}}
    return PortReport(**{**fields, **given})


def timing(seconds):
    return r.Timing(seconds=seconds, spread=0.01, runs=3)


def hot_loop(line, before, after=None, **given):
    fields = {"file": "a.c", "function": "f", "loops": [], "candidates": [], "roofline": None, **given}
    return r.HotLoop(line=line, original=timing(before), port=after and timing(after), **fields)


def test_sections_come_in_the_order_of_a_reader_s_questions():
    found = {name: sections(page_of(report)) for name, report in one_of_each().items()}
    assert found["device"] == "verdict hot-loops kernels source diff data-plan plots model details".split()  # noqa: SIM905
    assert found["mpi"] == found["device"]
    assert found["analyze"] == ["verdict", "hot-loops", "source", "details"]
    assert found["verify"] == ["verdict", "difference", "findings", "evidence", "source", "diff", "details"]
    assert found["check"] == ["verdict", "findings", "source", "diff", "details"]


@pytest.mark.parametrize("status", ["verified", "unchanged", "differs", "inconclusive"])
@pytest.mark.parametrize("target", TARGETS)
def test_what_was_not_measured_has_no_number(target, status):
    page = page_of(bare(target=target, status=status))
    top = text_of(part(page, "verdict"))
    assert top.startswith(status.capitalize())
    assert "Speed-up Not measured" in top
    assert "What was checked Nothing." in top
    assert not re.search(r"\d|Ran on", top)
    assert text_of(part(page, "unmeasured")).count("not measured") == 3


def test_a_tuned_loop_without_a_dot_is_not_blamed_on_the_budget():
    machine = r.MachineLimits(peak=1e11, bandwidth=2e10, cache_bandwidths={})
    page = page_of(bare(hot_loops=[hot_loop(1, 4)], machine=machine))
    assert "roofline was not measured: no loop has" in text_of(part(page, "unmeasured"))


@pytest.mark.parametrize(("ran_on", "is_real"), [("emulator", False), ("host-device", False), ("gpu", True)])
def test_only_a_gpu_is_called_one(ran_on, is_real):
    timings = r.Timings(original=timing(2), port=timing(0.5), speedup=4, threads=1) if is_real else None
    checks = [r.Check(name="output", status="passed", detail="")]
    page = page_of(bare(target="cuda", ran_on=ran_on, timings=timings, checks=checks))
    top = text_of(part(page, "verdict"))
    assert ("Ran on GPU" in top, f"{words.times(4)} on the GPU" in top) == (is_real, is_real)
    assert ("a real GPU" in text_of(part(page, "unchecked"))) != is_real


def test_checks_are_sorted_by_whether_they_ran():
    checks = [r.Check(name=f"<{status}>", status=status, detail="") for status in ("passed", "failed", "not-run")]
    page = page_of(bare(checks=checks, tested_only=True, engine="model"))
    assert re.findall("<(.*?)>", text_of(part(page, "checked"))) == ["passed", "failed"]
    assert re.findall("<(.*?)>", text_of(part(page, "unchecked"))) == ["not-run"]
    assert text_of(part(page, "verdict")).startswith("Verified, tested only")
    assert "no analysis vouches" in part(page, "unchecked")


def test_the_speed_of_a_port_that_was_dropped_is_not_presented_as_a_gain():
    timings = r.Timings(original=timing(1), port=timing(2), speedup=0.5, threads=2)
    top = text_of(part(page_of(bare(target="mpi", status="unchanged", timings=timings)), "verdict"))
    assert f"{words.times(0.5)} on 2 ranks, by a port that was not kept" in top


def test_hot_loops_are_ranked_and_every_candidate_is_listed():
    tried = [r.Tried(label=f"way{n}", sizes={}, timing=timing(n) if n else None, kept=n == 9) for n in range(10)]
    page = page_of(
        bare(
            loops=[filled(r.PortedLoop, seconds=None)], hot_loops=[hot_loop(5, 1), hot_loop(7, 18, 9, candidates=tried)]
        )
    )
    assert re.findall(r"a\.c:(\d+)", part(page, "hot-loops")) == ["7", "5"]
    assert f"9 s, {words.times(2)}" in text_of(part(page, "hot-loops"))
    assert re.findall(r"way(\d)", part(page, "candidates")) == list("9123456780")
    widths = re.findall(r'<rect class="(\w+)" width="([\d.]+)%', part(page, "candidates"))
    assert widths[:2] == [("original", "100.00"), ("port", "50.00")]


def test_scaling_is_drawn_from_measured_points():
    points = [r.ScalingPoint(threads=threads, timing=timing(seconds)) for threads, seconds in ((1, 8), (2, 5), (4, 4))]
    timings = r.Timings(original=timing(10), port=timing(2), speedup=5, threads=6, scaling=points)
    plot = plots.scaling_plot(timings, "thread")
    assert [dot.place for dot in plot.dots] == [(1, 1.25), (2, 2), (4, 2.5), (6, 5)]
    assert (plot.y.at(0), plot.y.high) == (0, 8)
    assert part(page_of(bare(timings=timings)), "scaling").count("<circle") == 4


@pytest.mark.parametrize(("cores", "counts"), [(1, []), (2, [1]), (6, [1, 2, 4]), (8, [1, 2, 4])])
def test_scaling_is_measured_below_the_core_count_and_only_for_a_page(monkeypatch, cores, counts):
    monkeypatch.setattr("portwright.porting.scaling.cores", lambda: cores)
    found = scaling(Options(html="a.html"), 7, lambda threads, runs: [1 / threads] * runs)
    assert [(one.threads, one.timing.seconds, one.timing.runs) for one in found] == [(n, 1 / n, 3) for n in counts]
    assert scaling(Options(), 7, None) == []


@pytest.mark.parametrize("operations", [10**3, 10**9, 10**14])
def test_the_roofline_holds_every_dot_and_its_roofs_meet(operations):
    work = r.Roofline(operations=operations, bytes=10**9, limit="arithmetic", share=0.5)
    copying = hot_loop(2, 1, roofline=work.model_copy(update={"operations": 0}))
    machine = r.MachineLimits(peak=1e11, bandwidth=2e10, cache_bandwidths={"L2": 4e11})
    plot = plots.roofline_plot([(1, copying), (2, hot_loop(1, 4, 2, roofline=work))], machine)
    assert [(dot.label, dot.place) for dot in plot.dots] == [("2", (operations / 1e9, operations / 2e9))]
    assert {one.end for one in plot.segments if one.kind == "roof"} == {(5, 100), (plot.x.high, 100)}
    places = [plot.dots[0].place, *(end for one in plot.segments for end in (one.start, one.end))]
    assert all(0 <= plot.x.at(x) <= 100 and 0 <= plot.y.at(y) <= 100 for x, y in places)


def diff_of(before, after, name="a.c", origin="a.c", **more):
    listing = r.Listing(sources={origin: before}, ported={name: after, **more}, origins={name: origin})
    return part(page_of(bare(listing=listing)), "diff")


def test_the_diff_pairs_lines_and_names_the_runtime():
    before = b"".join(b"x%d = 1;\r\n" % n for n in range(1, 31))
    after = before.replace(b"x10 = 1", b"x10 = 2").replace(b"x20", b"#pragma omp barrier\r\nx20")
    diff = diff_of(before, after, **{"portwright.h": b"runtime_text", "portwright/array.h": b"runtime_text"})
    changed = [(tag, number, text_of(text)) for number, tag, text in re.findall(r"<i>(\d+)</i><(del|ins)>(.*)", diff)]
    assert changed == [("del", "10", "x10 = 1;"), ("ins", "10", "x10 = 2;"), ("ins", "20", "#pragma omp barrier")]
    assert [text_of(mark) for mark in re.findall("<mark.*?</mark>", diff)] == ["1", "2"]
    assert re.findall(r"(\d+) unchanged", diff) == ["6", "3", "8"]
    assert "portwright.h, portwright/<" in diff and "runtime_text" not in diff


@pytest.mark.parametrize("name", ["portwright_sum.c", "portwright/own.h"])
def test_the_diff_shows_a_new_file_that_is_only_named_like_the_runtime(name):
    assert "own_text" in diff_of(b"a;\n", b"b;\n", **{name: b"own_text"})


def test_a_translation_stands_whole_beside_its_source_up_to_a_stated_limit():
    diff = diff_of(b"end\n", b"}\n" * 5003, "a.cpp", "a.f90")
    assert (diff.count("<i>"), diff.count("<del"), "3 further lines not shown" in diff) == (5001, 0, True)


def source_page(data, *spans):
    fields = ("line", "column", "end_line", "end_column")
    accesses = [r.Access(file="a.c", text="", **dict(zip(fields, span, strict=True))) for span in spans]
    loop = filled(r.PortedLoop, file="a.c", line=accesses[0].line, reasons=[filled(r.Reason, accesses=accesses)])
    return page_of(bare(loops=[loop], listing=r.Listing(sources={"a.c": data})))


def test_a_mark_is_found_far_along_a_line_and_across_lines():
    data = b"f(" + b"1, " * 100_000 + b"a[i],\n  b[\n    j]);\n"
    page = source_page(data, (1, 300_003, 1, 300_007), (2, 3, 3, 7))
    assert marked(page) == ["a[i]", "b[", "j]"]
    assert "299,002 characters not shown" in page and len(page) < 60_000


def test_a_huge_file_shows_what_matters_and_says_what_it_leaves_out():
    data = b"x = 1;\n" * 15_000 + b"a[i] = 0;\n" + b"x = 1;\n" * 4_999
    page = source_page(data, (15_001, 1, 15_001, 5))
    assert marked(page) == ["a[i]"]
    assert re.findall("Lines (.*) are not shown", page) == ["1 to 14,994", "15,016 to 20,000"]


def test_the_page_states_the_inputs_and_no_address():
    page = page_of(
        port_report(), args=("1 2", "3"), flags=("-DN=4",), exact=True, base_url="http://me:secret@localhost"
    )
    assert "Options --args '1 2' --args 3 -- -DN=4 --exact" in text_of(part(page, "details"))
    assert "secret" not in page


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (2.5e-8, "0.025 \xb5s"), (0.01234, "12.3 ms"), (99.99, "100 s"), (4321, "4,321 s")],
)
def test_durations(seconds, text):
    assert words.duration(seconds).replace("\xa0", " ") == text
