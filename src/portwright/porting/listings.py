"""The texts that a report is about, kept with it because `--in-place` changes the files."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from portwright.porting.results import Listing
from portwright.run.project import Project
from portwright.source.includes import language_of


def listing_of(
    project: Project, changed: Mapping[Path, bytes] | None = None, replaced: Collection[Path] = ()
) -> Listing:
    """`replaced` are the sources that the port has no more."""
    origins = {name: name if name in project.files else namesake(name, replaced) for name in changed or ()}
    return Listing(
        sources={str(name): data for name, data in project.files.items()},
        ported={str(name): data for name, data in (changed or {}).items()},
        origins={str(name): str(origin) for name, origin in origins.items() if origin},
        removed=sorted(map(str, replaced)),
    )


def namesake(name: Path, sources: Iterable[Path]) -> Path | None:
    """The source whose translation `name` is: a change of language keeps the stem."""
    alike = (one for one in sources if one.stem == name.stem and bool(language_of(one)) == bool(language_of(name)))
    return max(alike, key=lambda one: one.parent == name.parent, default=None)
