"""A trained decoder on the test split, asked as `port` and `eval` ask it, beside the most common directive."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from portwright.engines.model.chain import chain_of_omp
from portwright.engines.model.mpi_calls import ask_for_calls
from portwright.engines.model.providers import Model, ModelError
from portwright.lab.data.rows import Row
from portwright.lab.evaluation.reading import private_indices, read_directive
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.lab.evaluation.scorers.labels import score_calls, score_directive

Values = Mapping[str, tuple[float, float]]


def measured(model: Model, train: Sequence[Row], test: Sequence[Row]) -> dict[str, float]:
    """A row that is too long for the model counts as unanswered."""
    loops, programs = ([row for row in test if row.kind == kind] for kind in ("directive", "mpi"))
    figures: dict[str, float] = {}
    if loops:
        parallel = [row for row in loops if row.directive]
        figures |= {"test loops": len(loops), "test loops with a directive": len(parallel)}
        answers = {(row.language, row.source): _asked(model, row) for row in loops}  # users' ids may repeat
        figures |= _directive_figures("directive", loops, lambda row, _: answers[row.language, row.source])
        figures |= _directive_figures("baseline", loops, _most_common(train))
    if programs:
        figures |= {"test programs": len(programs)} | _ratios("mpi", (_call_values(model, row) for row in programs))
    return figures


def _asked(model: Model, row: Row) -> str:
    """Empty says that a loop is serial."""
    fortran = row.language == "fortran"
    try:
        if row.kind == "mpi":
            return ask_for_calls(model, row.source, fortran=fortran)[1].text
        return chain_of_omp(model, row.source, fortran=fortran) or ""
    except ModelError as error:
        if error.kind != "context":
            raise
        return "unanswered"


def _most_common(train: Sequence[Row]) -> Callable[[Row, bool], str]:
    """In the row's language. Among loops that are known to be parallel, it never answers that one is serial."""
    counts: dict[bool, Counter[str]] = defaultdict(Counter)
    for row in train:
        if row.kind == "directive":
            counts[row.language == "fortran"][row.directive] += 1

    def answer(row: Row, is_parallel: bool) -> str:
        ranked = counts[row.language == "fortran"].most_common(2)
        return next((text for text, _ in ranked if text or not is_parallel), "")

    return answer


def _directive_figures(name: str, loops: Sequence[Row], answer: Callable[[Row, bool], str]) -> dict[str, float]:
    def values(row: Row) -> Values:
        own = {"exact, all loops": (float(same_directive(answer(row, False), row.directive)), 1.0)}
        if not row.directive:
            return own
        given = answer(row, True)
        indices = private_indices(row.source, fortran=row.language == "fortran")
        sample = Sample(row.id, "directive", reference=row.directive, optional=indices)
        scored = score_directive(sample, Answer(given)).values
        return own | {"exact": (float(same_directive(given, row.directive)), 1.0), **scored}

    return _ratios(name, map(values, loops))


def same_directive(one: str, other: str) -> bool:
    """Apart from spacing, and the order of clauses and of their variables."""

    def parts(line: str) -> object:
        if not (directive := read_directive(line)):
            return "".join(line.split())
        return directive.names, {
            (clause.name, *clause.modifiers, item)
            for clause in directive.clauses
            for item in "".join(clause.value.split()).split(",")
        }

    return parts(one) == parts(other)


def _call_values(model: Model, row: Row) -> Values:
    reference = "".join(f"({each.line}, {each.call})\n" for each in row.calls)
    return score_calls(Sample(row.id, "mpi-calls", reference=reference), Answer(_asked(model, row))).values


def _ratios(name: str, rows: Iterable[Values]) -> dict[str, float]:
    sums: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for values in rows:
        for measure, (part, whole) in values.items():
            sums[measure][0] += part
            sums[measure][1] += whole
    return {f"{name} {measure}": part / whole for measure, (part, whole) in sums.items() if whole}
