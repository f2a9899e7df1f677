"""A leaderboard for the terminal, as CSV and as a page. Names are users' text, and stay text in all three."""

import csv
import html
import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from portwright.lab.evaluation.leaderboard import Leaderboard, Measure, Row
from portwright.lab.evaluation.samples import SKIPPED
from portwright.report.plain import printable

_LEGEND = "In brackets: a 95% interval. Unscored attempts count in no measure."
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Leaderboard</title>
<style>
:root {{ color-scheme: light dark; font: 15px system-ui, sans-serif; }}
body {{ margin: 2rem; }}
table {{ border-collapse: collapse; margin: 2rem 0 0.5rem; font-variant-numeric: tabular-nums; }}
caption {{ text-align: left; font-size: 1.2rem; font-weight: 600; }}
th, td {{ text-align: left; vertical-align: top; padding: 0.3rem 1.5rem 0.3rem 0; border-bottom: 1px solid #8884; }}
td {{ white-space: pre-line; }}
</style>
<h1>Leaderboard</h1>
<p>{legend}</p>
{tables}
</html>
"""


def _shown(name: str, measure: Measure | None, samples: int) -> str:
    if measure is None:
        return "-"
    digits = 1 if name in ("bleu", "codebleu", "perplexity") else 2
    interval = "" if measure.low is None else f" [{measure.low:.{digits}f}, {measure.high:.{digits}f}]"
    return f"{measure.value:.{digits}f}{interval}" + f" n={measure.samples}" * (measure.samples != samples)


def _grids(board: Leaderboard) -> Iterator[tuple[str, list[list[str]], list[str]]]:
    """For each task: a column for each solver, since there are more measures than solvers, and the notes."""
    for task, group in groupby(board.rows, key=lambda row: row.task):
        every = list(group)
        rows = [row for row in every if set(row.outcomes) != {SKIPPED}]
        grid = [["", *(row.solver for row in rows)], ["samples", *(str(row.samples) for row in rows)]]
        for name in dict.fromkeys(name for row in rows for name in row.measures):
            grid.append([name, *(_shown(name, row.measures.get(name), row.samples) for row in rows)])
        grid.append(["outcomes", *("\n".join(f"{n} {what}" for what, n in row.outcomes.items()) for row in rows)])
        notes = [f"{row.solver} does not take this task." for row in every if row not in rows]
        notes += [f"{row.solver}: {row.unscored} unscored: {row.problem}" for row in rows if row.unscored]
        yield printable(task), [list(map(printable, line)) for line in grid], list(map(printable, notes))


def show(board: Leaderboard, stream: IO[str]) -> None:
    console = Console(file=stream, highlight=False, width=None if stream.isatty() else 10_000)
    for task, (head, *lines), notes in _grids(board):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in (task, *head[1:]):
            table.add_column(Text(title), overflow="fold")
        for line in lines:
            table.add_row(*map(Text, line))
        console.print(table, *map(Text, notes), Text(), sep="\n")
    console.print(Text(_LEGEND))


def to_html(board: Leaderboard) -> str:
    def cells(form: str, texts: Sequence[str]) -> str:
        return "".join(form.format(html.escape(text)) for text in texts)

    parts = []
    for task, (head, *lines), notes in _grids(board):
        parts += ["<table>", cells("<caption>{}</caption>", [task]), "<tr>" + cells('<th scope="col">{}</th>', head)]
        parts += [
            "<tr>" + cells('<th scope="row">{}</th>', line[:1]) + cells("<td>{}</td>", line[1:]) for line in lines
        ]
        parts += ["</table>", cells("<p>{}</p>", notes)]
    return _PAGE.format(legend=_LEGEND, tables="\n".join(parts))


def _cell(text: str) -> str:
    """A spreadsheet would take these openings for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1].isspace() else text


def _csv_lines(row: Row) -> Iterator[list[object]]:
    names = [_cell(row.task), _cell(row.solver)]
    for name, measure in row.measures.items():
        numbers = ("" if number is None else round(number, 6) for number in (measure.value, measure.low, measure.high))
        yield [*names, _cell(name), *numbers, measure.samples, row.unscored]
    if not row.measures:
        yield [*names, "", "", "", "", 0, row.unscored]


def to_csv(board: Leaderboard) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["task", "solver", "measure", "value", "low", "high", "samples", "unscored"])
    writer.writerows(line for row in board.rows for line in _csv_lines(row))
    return text.getvalue()
