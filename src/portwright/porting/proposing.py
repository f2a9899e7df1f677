"""Decides which regions deserve which effort, and collects their candidates."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from portwright.emit.candidate import Candidate, Region
from portwright.engines.protocol import Engine
from portwright.porting.evidence import duration
from portwright.porting.tuning.contest import Contest
from portwright.run import cache
from portwright.run.project import Case, Project
from portwright.source.options import Options
from portwright.verify.executable import project_key
from portwright.verify.profile import Use

_HOT_SHARE, _HOT_SECONDS = 0.002, 5e-5
_LEAST_ENTRY_SECONDS = 1e-6
_RESTRUCTURE_SHARE, _RESTRUCTURE_SHARE_OF_REGIONS = 0.03, 0.1
_MOST_CANDIDATES = 8
_ENGINE_CODE = ("front", "ir", "analysis", "plan", "emit", "engines", "runtime")


def open_contests(
    project: Project,
    engine: Engine,
    options: Options,
    uses: Mapping[Region, Use],
    cases: Sequence[Case],
    seconds: float,
) -> tuple[list[Contest], dict[Region, str]]:
    """A contest for each region worth one, hottest first, and the reason for each of the others.
    `cases` are those to be timed, and the original takes `seconds` on them."""
    contests, whys = [], {}
    in_regions = sum(use.total(cases) for use in uses.values() if not use.outers)
    deadline = time.monotonic() + options.budget * max(1, len(cases))
    for region, use in sorted(uses.items(), key=lambda item: -item[1].total(cases)):
        own, entries = use.total(cases), sum(use.entries.get(case, 0) for case in cases)
        hot = own >= max(_HOT_SHARE * seconds, _HOT_SECONDS, _LEAST_ENTRY_SECONDS * entries)
        if not use.ran:
            whys[region] = "it never ran on these inputs, so no change to it could be verified"
        elif not hot and options.keep == "faster" and cases:
            whys[region] = f"it takes too little time to gain from a change ({duration(own)} in {entries:,} runs of it)"
        else:
            large = own >= min(_RESTRUCTURE_SHARE * seconds, _RESTRUCTURE_SHARE_OF_REGIONS * in_regions)
            restructure = hot and large and not options.directives_only and time.monotonic() < deadline
            if candidates := _candidates(project, engine, options, region, restructure, deadline):
                contests.append(Contest(region, use, candidates, hot, min(own, seconds)))
            else:
                whys[region] = "no faster form of it was found" if restructure else ""
    return contests, whys


def _keeping_traps(project: Project, candidate: Candidate) -> Candidate:
    """A build that stops at floating-point exceptions must not be told that nothing traps."""
    traps = any(flag.startswith("-ffpe-trap=") for unit in project.units for flag in unit.flags)
    return replace(candidate, flags=tuple(f for f in candidate.flags if not (traps and f == "-fno-trapping-math")))


def _candidates(
    project: Project, engine: Engine, options: Options, region: Region, restructure: bool, deadline: float
) -> list[Candidate]:
    def propose() -> tuple[list[Candidate], bool]:
        """And whether time ran out."""
        found: list[Candidate] = []
        allowed = (
            _keeping_traps(project, candidate)
            for candidate in engine.propose(region, restructure)
            if not (options.exact and candidate.reorders) and not (options.directives_only and candidate.restructures)
        )
        for candidate in itertools.islice(allowed, _MOST_CANDIDATES):
            found.append(candidate)
            if restructure and time.monotonic() > deadline:
                return found, True
        # Should reordered arithmetic prove undecidable, there must be something to fall back to.
        if all(candidate.reorders for candidate in found):
            found += itertools.islice((candidate for candidate in allowed if not candidate.reorders), 1)
        return list(dict.fromkeys(found)), False

    settings = options.model_dump(exclude={"output", "in_place", "format", "budget"})
    name = project_key(
        project, "proposals", cache.code_stamp(*_ENGINE_CODE), settings, region.function.key, region.span, restructure
    )
    if (known := cache.load(name)) and (not known[1] or known[2] >= options.budget):
        return list(known[0])
    found, cut_short = propose()
    cache.store(name, (found, cut_short, options.budget))
    return found
