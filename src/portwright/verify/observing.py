"""Compares, at full precision, what a device port hands back to the host with what the original has there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from portwright.analysis.updates import element_type
from portwright.emit.device.flags import conjunction
from portwright.emit.device.insertions import Insertions, is_insertable, region_of
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.plan.device.blocks import type_of
from portwright.plan.device.model import DataPlan, Section
from portwright.run.project import Case, Recipe, Result
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Language
from portwright.verify.comparison import Agreement, Answer, compare
from portwright.verify.devices import UNSET_MEMORY
from portwright.verify.executable import NATIVE, Executable, Run
from portwright.verify.overlay import edited_files
from portwright.verify.probe import PROBE_RECIPE, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.reference import REASSOCIATED, Reference, Repeatable, without_contraction
from portwright.verify.shaking import shaken_text
from portwright.verify.table import Order

_RECORDS = {"PW_OBSERVED_0": "whole numbers", "PW_OBSERVED_4": "floats", "PW_OBSERVED_8": "doubles"}
EXCHANGE = dict.fromkeys(_RECORDS, bytes(8))
_DECLARATION = '#ifdef __cplusplus\nextern "C"\n#endif\nvoid pw_observe(int, int, const void *, long);\n#line 1\n'


def observing(recipe: Recipe) -> Recipe:
    """A build whose unset variables are zero, so that they compare equal."""
    return replace(
        recipe,
        c_flags=(*recipe.c_flags, "-ftrivial-auto-var-init=zero", "-Dregister="),
        fortran_flags=(*recipe.fortran_flags, "-finit-local-zero", "-std=legacy"),
        extra=(*recipe.extra, NATIVE / "observe.c"),
    )


def add_observations(program: t.Program, plan: DataPlan, insertions: Insertions) -> list[Edit]:
    """After each scope, the arrays that it brings back; after each kernel, its scalar results.
    Returns the declarations that the new lines need."""
    places: list[tuple[t.Function, t.Stmt, Section | t.Expr]] = []
    for kernel in plan.kernels:
        scalars = [one.target for one in kernel.facts.reductions if isinstance(one.target.type, t.Scalar)]
        scalars += [t.Ref(var.type, NOWHERE, var) for var in kernel.results]
        if is_insertable(program, kernel.facts.function, kernel.loop):
            places += [(kernel.facts.function, kernel.loop, one) for one in scalars if isinstance(one, t.Ref)]
    for scope in plan.scopes:
        places += [(scope.function, scope.statements[-1], one.section) for one in scope.residents if one.copied_out]
    files: dict[str, None] = {}
    for number, (function, statement, what) in enumerate(places):
        type_ = type_of(program, what.block) if isinstance(what, Section) else what.type
        if (width := _real_bytes(program, type_)) is not None:
            _write(*insertions.after(function, statement), f"{number}, {width}", what)
            files.update({} if function.language is Language.FORTRAN else {function.span.file: None})
    starts = {file: 3 * program.files[file].data.startswith(b"\xef\xbb\xbf") for file in files}
    return [Edit(file, start, start, _DECLARATION) for file, start in starts.items()]


def _real_bytes(program: t.Program, type_: t.Type) -> int | None:
    """0 for whole numbers. None for a structure of mixed members, whose padding could differ."""
    match element_type(type_):
        case t.Scalar(kind=kind, bits=bits):
            return bits // (16 if kind == "complex" else 8) if kind in ("real", "complex") else 0
        case t.Record(key=key):
            members = {element_type(member) for _, member in program.records.get(key, ())}
            return _real_bytes(program, members.pop()) if len(members) == 1 else None
    return None


def _write(site: Site, writer: Writer, opening: str, what: Section | t.Expr) -> None:
    base = what.base if isinstance(what, Section) else what
    name, test, loop = site.show(base), "", ""
    start, size = (name, f"sizeof({name})") if site.fortran else (f"&{name}", f"sizeof({name})")
    if isinstance(what, Section) and what.first and what.last and what.count:
        first, last = site.show(what.first), site.show(what.last)
        test = conjunction(site, what.when)
        if site.fortran and isinstance(base.type, t.Array):
            start = f"{name}({':, ' * (len(base.type.dims) - 1)}{first}:{last})"
            size = f"sizeof({start})"
        else:
            start = site.show(t.AddressOf(t.VOID, NOWHERE, t.Index(t.VOID, NOWHERE, base, (what.first,))))
            size = f"(long)({site.show(what.count)}) * (long)sizeof(*{start})"
        if rows := what.rows:
            index = rows.index.name
            loop = f"for (long {index} = {site.show(rows.first)}; {index} <= {site.show(rows.last)}; {index}++) "
    call = (
        f"call pw_observe({opening}, loc({start}), {size})"
        if site.fortran
        else f"pw_observe({opening}, {start}, {size});"
    )
    writer.line(f"if ({test}) " * bool(test) + loop + call)


@dataclass(frozen=True)
class Observation:
    agreement: Agreement
    values_compared: int


class ObservedOriginal:
    """The original, built to record what a port of this plan records."""

    def __init__(self, subject: Subject, reference: Reference, plan: DataPlan) -> None:
        self._reference, self._plan, program = reference, plan, subject.analysis.program
        insertions = Insertions(program)
        edits = [*add_observations(program, plan, insertions), *(edit for edit in insertions.edits() if edit.text)]
        self._subject = replace(subject, groundwork=(*subject.groundwork, *edits))
        self._files = edited_files(program, edits)
        self.executable = self._built(without_contraction(subject.project, Recipe()))

    def _built(self, recipe: Recipe) -> Executable:
        return Executable(self._subject.project, self._files, observing(recipe))

    def _run(self, executable: Executable, case: Case, env: Mapping[str, str]) -> Result:
        return _records(
            executable.run(case, {**UNSET_MEMORY, **env}, self._reference.limit(case, 40), exchange=EXCHANGE)
        )

    def _rounded(self, case: Case) -> Iterator[Result]:
        program = self._subject.analysis.program
        summing = (region_of(kernel) for kernel in self._plan.kernels if kernel.reorders)
        variants: Sequence[Variants] = [
            Variants(r, (text,)) for r in summing if (text := shaken_text(Site(program, r)))
        ]
        probe = build_probe(self._subject, variants, list, observing(PROBE_RECIPE))[0] if variants else None
        noisy = self._built(Recipe(flags=REASSOCIATED, extra=(NATIVE / "maths.c",), link_flags=("-ldl",)))
        for seed in (1, 2, 3):
            if probe:
                orders, limit = dict.fromkeys(probe.regions, Order(1)), self._reference.limit(case, 40)
                yield _records(probe.run(case, orders, UNSET_MEMORY, limit, repeat=seed, exchange=EXCHANGE).run)
            if not noisy.build_error():
                yield self._run(noisy, case, {"PW_MATHS_SEED": str(seed)})

    def compare(self, case: Case, port: Run) -> Observation:
        expected, exact = self._run(self.executable, case, {}), self._subject.project.options.exact
        found = compare(expected, _records(port), {}, None if exact else Repeatable(lambda: self._rounded(case)))
        if expected.status != self._reference.first[case].status:
            found = Agreement(Answer.UNDECIDED, f"built to record its arrays, the original {expected.describe()}")
        sizes = (len(data or b"") - 8 for data in expected.files.values())
        return Observation(found, sum(size // width for size, width in zip(sizes, (4, 4, 8), strict=True)))


def _records(run: Run) -> Result:
    files = {f"the record of {kind} from the device": run.exchanged[name] for name, kind in _RECORDS.items()}
    return replace(run.result, stdout=b"", stderr=b"", files=files)
