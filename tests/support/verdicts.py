"""Verdicts in one line each, for tables of cases."""

from portwright.analysis.program import Analysis
from portwright.source.options import Options
from support.parsing import parse


def describe(facts):
    """`parallel private(t) last(j) heap(w) +(sum)`, or `serial dependence`."""
    if facts.verdict in ("serial", "unknown"):
        return f"{facts.verdict} {facts.reasons[0].code}"
    words = [str(facts.verdict)]
    for private in sorted(facts.private, key=lambda p: p.var.name):
        kinds = ["first"] * private.first + ["last"] * private.last + ["heap"] * bool(private.count)
        words.append(f"{'-'.join(kinds) or 'private'}({private.var.name})")
    words += [f"{r.op}({r.name})" + ("" if r.form == "variable" else f":{r.form}") for r in facts.reductions]
    return " ".join(words + ["fixed"] * bool(facts.guard.fixed))


def loops_of(tmp_path, text, name="t.c", flags=(), **options):
    return Analysis(parse(tmp_path, text, name=name, flags=flags), Options(**options)).loops()


def marked_loop(tmp_path, text, name="t.c", **options):
    """The facts of the loop on the line that holds `HERE`, or else of the first loop."""
    loops = loops_of(tmp_path, text, name, **options)
    line = next((n for n, content in enumerate(text.splitlines(), 1) if "HERE" in content), None)
    return next(facts for facts in loops if line in (None, facts.loop.span.line))
