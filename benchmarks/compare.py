"""Ports the gallery to OpenMP, then prints and plots its speed beside serial gcc, gcc's parallelizer and Polly."""

import argparse
import json
import math
import os
import shutil
import statistics
import sys
import tempfile
import time
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table

import peers
import portwright
from peers import GRAPHITE, PARALLELIZER, POLLY, PORT, SERIAL

GALLERY = Path(portwright.__file__).parent / "lab" / "evaluation" / "tasks" / "gallery"
CONTENDERS = (PORT, PARALLELIZER, POLLY)


@dataclass(frozen=True)
class Row:
    """`speedups` lacks a contender that did not build or that failed the program's check; it then counts as 1."""

    file: str
    status: str
    porting_seconds: float
    serial_seconds: float
    speedups: dict[str, float]
    spread: float
    added_bytes: int

    def speedup(self, contender: str) -> float:
        return self.speedups.get(contender, 1)

    @property
    def lead(self) -> float:
        return self.speedup(PORT) / max(self.speedup(PARALLELIZER), self.speedup(POLLY))


def measure(file: str, args: str, rounds: int, budget: float, output: Path) -> Row:
    folder, started = output / Path(file).stem, time.monotonic()
    report = portwright.port(GALLERY / file, to="openmp", output=folder, args=args, flags=peers.FLAGS, budget=budget)
    porting_seconds = time.monotonic() - started
    port = folder / file if report.status == "verified" else None
    with tempfile.TemporaryDirectory() as scratch:
        runs = peers.run_in_turn(
            peers.build(GALLERY / file, port, report.build_flags, Path(scratch)), args.split(), rounds
        )
    if any(name not in runs or runs[name].failed for name in (SERIAL, PORT)):
        sys.exit(f"{file}: the original or its port does not build, or fails its own check")
    medians = {name: statistics.median(own.seconds) for name, own in runs.items() if not own.failed}
    if GRAPHITE in medians:
        medians[PARALLELIZER] = min(medians[GRAPHITE], medians.get(PARALLELIZER, math.inf))
    return Row(
        file,
        report.status,
        porting_seconds,
        medians[SERIAL],
        {name: medians[SERIAL] / medians[name] for name in CONTENDERS if name in medians},
        (max(runs[PORT].seconds) - min(runs[PORT].seconds)) / medians[PORT],
        runs[PORT].peak_bytes - runs[SERIAL].peak_bytes,
    )


def table(rows: Sequence[Row]) -> Table:
    shown = Table("Program", "gcc, s", *CONTENDERS, "Over best peer", "Spread", "Added MB", "Porting, s")
    for row in rows:
        shown.add_row(
            row.file + (f" ({row.status})" if row.status != "verified" else ""),
            f"{row.serial_seconds:.2f}",
            *(f"{row.speedups[name]:.2f}" if name in row.speedups else "-" for name in CONTENDERS),
            f"{row.lead:.2f}",
            f"{row.spread:.0%}",
            f"{row.added_bytes / 1e6:.1f}",
            f"{row.porting_seconds:.0f}",
        )
    shown.add_section()
    for title, some in (("geometric mean", rows), ("Fortran alone", [r for r in rows if r.file.endswith(".f90")])):
        if some:
            means = [statistics.geometric_mean(row.speedup(name) for row in some) for name in CONTENDERS]
            means.append(statistics.geometric_mean(row.lead for row in some))
            shown.add_row(title, "", *(f"{mean:.2f}" for mean in means))
    return shown


def plot(rows: Sequence[Row], file: Path) -> None:
    figure = Figure(figsize=(8, 1.5 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(CONTENDERS)
    for number, name in enumerate(CONTENDERS):
        places = [place + (number - 1) * height for place in range(len(rows))]
        axes.barh(places, [row.speedups.get(name, 1) - 1 for row in rows], height, left=1, label=name)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(rows)), [row.file for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(f"whole-program speed-up over gcc {' '.join(peers.FLAGS)}")
    figure.legend(loc="outside upper center", ncols=len(CONTENDERS))
    figure.savefig(file)


def main() -> None:
    programs = tomllib.loads((GALLERY / "programs.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="programs from programs.toml; all by default")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/gallery"), help="for the ports and results")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each build")
    parser.add_argument("--budget", type=float, default=60, help="seconds of tuning for each program")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the command out")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in programs]:
        parser.error(f"no program `{unknown[0]}`; choose from {', '.join(programs)}")
    if not shutil.which("time"):
        parser.error("GNU time is not installed; the package is `time`")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    output, rows = options.output.absolute(), []
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ.setdefault("PORTWRIGHT_CACHE", empty_cache)
        for name in options.names or programs:
            print(f"Porting and timing {name}", file=sys.stderr)
            args = programs[name]["small"] if options.small else ""
            rows.append(measure(programs[name]["file"], args, options.rounds, options.budget, output))
            (output / "results.json").write_text(json.dumps(list(map(asdict, rows)), indent=2) + "\n")
    Console(width=130).print(table(rows))
    plot(rows, output / "speedups.png")
    print(f"The ports, results.json and speedups.png are in {options.output}")


if __name__ == "__main__":
    main()
