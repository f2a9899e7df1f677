"""One version of a program in each of the builds that the checks need."""

from collections.abc import Mapping
from dataclasses import replace

from portwright.pairs.targets import Target
from portwright.run.project import BuildError, Case, Project, Recipe, Result
from portwright.verify.executable import NATIVE, Executable, Overlay
from portwright.verify.reference import without_contraction


def with_native(recipe: Recipe, *names: str) -> Recipe:
    extra = (*recipe.extra, *(NATIVE / name for name in names))
    return replace(recipe, extra=extra, link_flags=(*recipe.link_flags, "-ldl", "-lm"))


class Runner:
    def __init__(self, project: Project, target: Target, overlay: Overlay) -> None:
        self.project, self.target, self.overlay = project, target, overlay
        self._executables: dict[Recipe, Executable] = {}
        self._errors: dict[Recipe, BuildError | None] = {}

    def recipe(self, *, wide: bool = False, exact: bool = False) -> Recipe:
        """A `wide` build prints all digits, and an `exact` one rounds each operation as written."""
        recipe = without_contraction(self.project, self.target.recipe) if exact else self.target.recipe
        return with_native(recipe, "digits.c") if wide else recipe

    def edited(self, files: Overlay) -> "Runner":
        return Runner(self.project, self.target, {**self.overlay, **files})

    def executable(self, recipe: Recipe) -> Executable:
        if recipe not in self._executables:
            self._executables[recipe] = Executable(self.project, self.overlay, recipe)
        return self._executables[recipe]

    def build_error(self, recipe: Recipe) -> BuildError | None:
        if recipe not in self._errors:
            self._errors[recipe] = self.executable(recipe).build_error()
        return self._errors[recipe]

    def run(self, recipe: Recipe, case: Case, env: Mapping[str, str], limit: float | None = None) -> Result:
        return self.executable(recipe).run(case, env, limit).result

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        for executable in self._executables.values():
            executable.discard()
