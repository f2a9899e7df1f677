"""Runs the porting loop on candidates that a test writes, right or wrong."""

from dataclasses import dataclass

from portwright.analysis.program import Analysis
from portwright.emit.candidate import Candidate, Change, Region
from portwright.front.load import load_program
from portwright.ir import tree as t
from portwright.porting.port import port_program
from portwright.run.project import open_project
from portwright.source.files import Language
from portwright.source.options import Options

PARALLEL = "\n#pragma omp parallel for\nLOOP"


@dataclass(frozen=True)
class Proposal:
    """In `text`, LOOP stands for the original loop and TRACE for the place of the trace (the top, if absent)."""

    text: str
    reorders: bool = False
    label: str = "test"
    flags: tuple[str, ...] = ()


class ScriptedEngine:
    """Each function named in `proposals` has one region: its first loop."""

    def __init__(self, program, proposals):
        self.program = program
        self.proposals = {}
        for function in program.functions:
            if function.name in proposals and all(function.span != region.function.span for region in self.proposals):
                loop = next(statement for statement in function.body if isinstance(statement, t.Loop))
                self.proposals[Region(function, (loop,), loop.span)] = proposals[function.name]

    def regions(self):
        return list(self.proposals)

    def propose(self, region, restructure):
        fortran = region.function.language is Language.FORTRAN
        trace = "      call pw_trace(0)\n" if fortran else "pw_trace(0);"
        for proposal in self.proposals[region]:
            proposal = Proposal(proposal) if isinstance(proposal, str) else proposal
            text = proposal.text.replace("LOOP", self.program.files[region.span.file].text(region.span))
            text = text if "TRACE" in text else "TRACE" + text
            text = text if fortran else "{ " + text + "\n}"
            change = Change(region.statements[0].id, "changed by the test")
            yield Candidate(
                proposal.label,
                text.replace("TRACE", ""),
                text.replace("TRACE", trace),
                (change,),
                proposal.reorders,
                flags=proposal.flags,
            )


def opened(tmp_path, text, name="t.c", **settings):
    folder = tmp_path / "project"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return open_project([folder / name], Options(**settings), tmp_path / "scratch")


def port_with(tmp_path, text, proposals, name="t.c", progress=lambda _: None, **settings):
    """With the default `keep` and `budget` the first candidate that verifies is kept, so no test rests on a time."""
    # The candidates are not part of the cache's key, as an engine's code is.
    tag = f"-DTEST_{abs(hash(repr(proposals)))}"
    settings = {"keep": "all", "budget": 0, **settings, "flags": (*settings.get("flags", ("-O2",)), tag)}
    project = opened(tmp_path, text, name, **settings)
    loaded = load_program(project.units, project.root)
    assert not loaded.failures
    engine = ScriptedEngine(loaded.program, proposals)
    return port_program(project, loaded, Analysis(loaded.program, project.options), project.options, progress, engine)


def checks(ported):
    return {check.name: check for check in ported.report.checks}


def changed(ported):
    return {loop.function for loop in ported.report.loops if loop.changed}


def why(ported, function):
    return next(loop.why for loop in ported.report.loops if loop.function == function)
