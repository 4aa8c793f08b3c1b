"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Dataset = Annotated[
    Path,
    Argument(
        metavar="DATASET",
        help="Folders by grade, or a table with file, kl and optionally person, side, split.",
    ),
]
Model = Annotated[
    Path | None, Option(metavar="DIR", help="A model folder, in place of the shipped model.")
]
PersonPattern = Annotated[
    str | None,
    Option(metavar="REGEX", help="Its first group is the person in each file's name."),
]
Workers = Annotated[
    int | None,
    Option(min=1, max=256, metavar="N", help="Worker processes. By default one a core, up to 8."),
]
