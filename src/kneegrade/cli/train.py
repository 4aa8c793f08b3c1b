"""`kneegrade train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from kneegrade.cli import options
from kneegrade.cli.progress import ShownProgress
from kneegrade.errors import require_extra


def train(
    dataset: options.Dataset,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to make.")],
    recipe: Annotated[
        str, Option(metavar="NAME_OR_TOML", help="A built-in recipe, or a file of changes to it.")
    ] = "default",
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Fixes all chance.")] = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    person_pattern: options.PersonPattern = None,
    one_file_per_person: Annotated[
        bool, Option("--one-file-per-person", help="State that no one has two files.")
    ] = False,
    credit: Annotated[
        str, Option(metavar="TEXT", help="The data's source, to be kept in the model.")
    ] = "",
) -> None:
    """Train and calibrate a model. The same command resumes a run that was stopped."""
    require_extra("train", "torch", "timm", "onnxscript")
    from kneegrade.datasets import load_dataset
    from kneegrade.training.recipe import load_recipe

    settings, cases = load_recipe(recipe), load_dataset(dataset, person_pattern=person_pattern)
    from kneegrade.training import train as training  # Last, since torch is slow to load.

    progress = ShownProgress()
    training.train(
        cases,
        output,
        settings,
        seed=seed,
        device=device,
        one_file_per_person=one_file_per_person,
        credit=credit,
        progress=progress,
    )
    progress.say(f"Wrote {output}. Score it on unseen people: kneegrade evaluate --model {output}")
