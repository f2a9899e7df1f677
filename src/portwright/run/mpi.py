"""The MPI that this machine has: how to build against it, and how to start ranks."""

import functools
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from portwright.run import process
from portwright.run.builds import Recipe
from portwright.source.errors import InputError, UndecidedError
from portwright.source.options import Options

_INSTALL = "install MPICH: the packages mpich and libmpich-dev"
_KEPT_FORTRAN_FLAGS = ("-I", "-fallow-")


def wrapper(name: str = "mpicc") -> str:
    if found := shutil.which(name):
        return found
    raise UndecidedError(f"{name} is not installed", _INSTALL)


@functools.cache
def _shown(program: str) -> tuple[str, ...]:
    """The flags that a compiler wrapper adds."""
    outcome = process.run([program, "-show"], timeout=30)
    if not outcome.ok:
        raise UndecidedError(f"`{Path(program).name} -show` {outcome.describe()}", _INSTALL)
    return tuple(shlex.split(os.fsdecode(outcome.stdout))[1:])


def with_mpi(recipe: Recipe, *, fortran: bool) -> Recipe:
    """Builds as `mpicc` and `mpif90` do, with the project's own compilers."""
    c, other = _shown(wrapper()), _shown(wrapper("mpif90")) if fortran else ()
    return replace(
        recipe,
        c_flags=(*recipe.c_flags, *(flag for flag in c if flag.startswith("-I"))),
        fortran_flags=(*recipe.fortran_flags, *(flag for flag in other if flag.startswith(_KEPT_FORTRAN_FLAGS))),
        link_flags=(*recipe.link_flags, *(flag for flag in other or c if flag.startswith(("-L", "-l", "-Wl,")))),
    )


def launch_prefix(options: Options, ranks: int) -> tuple[str, ...]:
    """`{ranks}` in the launcher stands for their number; without it, `-n` and the number follow."""
    try:
        words = shlex.split(options.launcher)
    except ValueError as error:
        raise InputError(f"--launcher {options.launcher}: {error}", "quote it as for a shell") from None
    if not words or not shutil.which(words[0]):
        raise UndecidedError(f"the launcher `{options.launcher}` is not installed", f"{_INSTALL}; or give --launcher")
    if "{ranks}" not in options.launcher:
        words += ["-n", "{ranks}"]
    return tuple(word.replace("{ranks}", str(ranks)) for word in words)
