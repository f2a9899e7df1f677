"""The commands and their options. What does the work is imported only when a command runs, to keep --help quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from portwright.cli.check import check
from portwright.cli.parameters import (
    EPILOG,
    AnalysisFormat,
    Args,
    Atol,
    Build,
    Compare,
    Config,
    Exclude,
    Format,
    Ignore,
    Only,
    Paths,
    PortBuild,
    PortRun,
    Pure,
    Rtol,
    Run,
    Safe,
    Sandbox,
    SandboxMemory,
    SandboxRead,
    Stdin,
    Timeout,
)
from portwright.cli.verify import verify

app = typer.Typer(
    help="Verified ports of scientific C, C++ and Fortran to parallel hardware.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"portwright {version('portwright')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Gives the program its own options."""


@app.command(epilog=EPILOG, short_help="Give every loop a verdict and a reason.")
def analyze(
    context: typer.Context,
    paths: Paths,
    format: Annotated[AnalysisFormat | None, Option(help="[default: text]")] = None,
    args: Args = None,
    stdin: Stdin = None,
    build: Build = None,
    run: Run = None,
    timeout: Timeout = None,
    sandbox: Sandbox = None,
    sandbox_read: SandboxRead = None,
    sandbox_memory: SandboxMemory = None,
    only: Only = None,
    exclude: Exclude = None,
    pure: Pure = None,
    safe: Safe = None,
    config: Config = None,
) -> None:
    """Give every loop a verdict and a reason. With --run or --args, rank the loops by measured time."""
    from portwright.cli import actions

    raise typer.Exit(actions.analyze(context.params, context.obj))


@app.command(epilog=EPILOG, short_help="Port a program, verify the port and time it.")
def port(
    context: typer.Context,
    paths: Paths,
    to: Annotated[list[str] | None, Option(metavar="TARGET", help="openmp, offload, or cpu for CUDA.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the port to this folder.")
    ] = None,
    in_place: Annotated[bool | None, Option(help="Change the sources themselves, once verified.")] = None,
    format: Annotated[Format | None, Option(help="[default: text]")] = None,
    args: Args = None,
    stdin: Stdin = None,
    build: Build = None,
    run: Run = None,
    port_build: PortBuild = None,
    port_run: PortRun = None,
    compare: Compare = None,
    rtol: Rtol = None,
    atol: Atol = None,
    ignore: Ignore = None,
    timeout: Timeout = None,
    sandbox: Sandbox = None,
    sandbox_read: SandboxRead = None,
    sandbox_memory: SandboxMemory = None,
    keep: Annotated[
        str | None, Option(metavar="faster|all", help="Keep the edits that measure faster (default), or all verified.")
    ] = None,
    directives_only: Annotated[bool | None, Option(help="Add directives, restructure nothing.")] = None,
    exact: Annotated[bool | None, Option(help="Bit-identical results: reorder no floating-point arithmetic.")] = None,
    budget: Annotated[float | None, Option(metavar="SECONDS", help="Time for tuning.  [default: 60]")] = None,
    engine: Annotated[str | None, Option(metavar="NAME", help="Who proposes the edits: compiler.")] = None,
    only: Only = None,
    exclude: Exclude = None,
    pure: Pure = None,
    safe: Safe = None,
    config: Config = None,
    extent: Annotated[
        list[str] | None, Option(metavar="NAME=COUNT", help="An array's number of elements, for a device.")
    ] = None,
    launcher: Annotated[
        str | None, Option(metavar="COMMAND", help="What starts MPI ranks, such as srun. Default: mpiexec.")
    ] = None,
    model: Annotated[str | None, Option(hidden=True)] = None,
    base_url: Annotated[str | None, Option(hidden=True)] = None,
) -> None:
    """Port a program, verify the port and time it. Without -o or --in-place, print a diff and write nothing."""
    from portwright.cli import actions

    raise typer.Exit(actions.port(context.params, context.obj))


app.command(epilog=EPILOG, short_help="Run any port against its original.")(verify)
app.command(epilog=EPILOG, short_help="Find races and wrong clauses in existing parallel code.")(check)


@app.command(short_help="Show which tools were found, and how to install the rest.")
def doctor(format: Annotated[Format, Option()] = Format.TEXT) -> None:
    """Show which tools were found, what each enables, and how to install the rest."""
    from portwright.cli import doctor

    raise typer.Exit(doctor.examine(as_json=format is Format.JSON))
