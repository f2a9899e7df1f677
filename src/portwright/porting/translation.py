"""What the ports into another language share: a set of new files, built as a program of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.porting.results import PortReport
from portwright.run.project import Build, Project, Recipe
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit


@dataclass(frozen=True)
class Translation:
    """`files` has the whole program by relative path, and `replaced` the original's files that it has no more."""

    files: Mapping[Path, bytes]
    units: tuple[CompileUnit, ...]
    replaced: tuple[Path, ...]


@dataclass(frozen=True)
class Translated:
    report: PortReport
    translation: Translation


def check_can_build(project: Project) -> None:
    options = project.options
    if project.own_build and not options.port_build:
        remedy = "add --port-build with the command that builds the C++ files, and --port-run if that differs too"
        raise InputError("the project's own build does not know the translated files", remedy)


def build_translation(project: Project, translation: Translation, recipe: Recipe) -> Build:
    """It runs as the original does, with the same data files."""
    recipe = replace(recipe, side="port")
    if project.own_build:
        return project.build(translation.files, recipe)
    return project.with_units(translation.units, translation.files).build({}, recipe)
