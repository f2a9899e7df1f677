"""`train`: checks the settings and the data, takes the folder, and runs the recipe."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from portwright.lab.data.rows import read_data_set
from portwright.lab.data.splitting import join
from portwright.lab.training.config import flattened, read_settings, recipe_module
from portwright.lab.training.display import silence_libraries
from portwright.lab.training.folder import claimed, identity
from portwright.source.errors import InputError
from portwright.source.extras import require_extra

_LONGEST_WAIT = timedelta(days=7)  # the others wait while process 0 verifies samples


@dataclass(frozen=True)
class TrainingReport:
    """`steps` has the chosen step of each stage. `figures` are those of the model card."""

    folder: Path
    steps: Mapping[str, int]
    figures: Mapping[str, float]


def train(
    config: str | Path,
    *,
    output: str | Path,
    data: str | Path | Sequence[str | Path] = (),
    size: str = "small",
    overrides: Sequence[str] = (),
    start: str | Path | None = None,
    restart: bool = False,
    progress: Callable[[str], None] | None = None,
) -> TrainingReport:
    """Runs a recipe, bundled or from a TOML file, or resumes the run in `output`. An override is `KEY=VALUE`."""
    progress = progress or (lambda _: None)
    settings = read_settings(config, size, overrides)
    require_extra("train", "training", "torch", "transformers", "accelerate", "datasets")
    folder, first = Path(output), Path(start) if start else None
    if first and not any(first.glob("*.safetensors")):
        raise InputError("this is not a checkpoint", "give --from a folder with safetensors weights", first)
    if first and first.resolve().is_relative_to(folder.resolve()):
        raise InputError("the run would replace the checkpoint that it starts from", "give -o another folder", first)
    joined = join([read_data_set(Path(each)) for each in ([data] if isinstance(data, str | Path) else data)])
    if joined.bridging and is_first_process():
        progress(f"{joined.bridging:,} rows resemble another split of an earlier data set, and are left out")
    rows = joined.splits
    own = identity(flattened(settings), rows, first)
    with claimed(folder, own, restart=restart) if is_first_process() else nullcontext():
        from portwright.lab.training.run import Run

        silence_libraries()
        run = Run(settings, folder, rows, first, _team(), progress)
        recipe_module(settings.recipe, "recipe").train(settings, run)
    return TrainingReport(folder, {name: outcome.step for name, outcome in run.outcomes.items()}, run.figures)


def is_first_process() -> bool:
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"))


def _team() -> Any:
    """Returns once process 0 has made the folder ready."""
    import accelerate
    import torch

    # Sharding and precision are the recipe's, whatever the launcher was told.
    for name, off in (("USE_FSDP", "false"), ("USE_DEEPSPEED", "false"), ("MIXED_PRECISION", "no")):
        if f"ACCELERATE_{name}" in os.environ:
            os.environ[f"ACCELERATE_{name}"] = off
    on_cpu = not torch.cuda.is_available() or os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    team = accelerate.PartialState(cpu=on_cpu, timeout=_LONGEST_WAIT)
    team.wait_for_everyone()
    return team
