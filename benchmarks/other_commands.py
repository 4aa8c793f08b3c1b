"""Time the commands that no other benchmark does, on a small input and on ten times as much.

python benchmarks/other_commands.py DATA [--only NAME ...]
"""

import numpy as np
import pandas as pd
from speed import process, run_parts


def timed(name, *arguments):
    """Print one run of a command."""
    seconds, megabytes, _ = process(*arguments)
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


def linked(folder, files):
    """A folder of links to these files, which may repeat."""
    folder.mkdir()
    for at, path in enumerate(files):
        (folder / f"{at}-{path.name}").symlink_to(path.resolve())
    return folder


def readings(data, scratch):
    """Commands that take reference grades."""
    files = sorted(data.glob("clinic-crops/*/*"))
    for part in (files[::10], files):
        table = scratch / f"{len(part)}.csv"
        rows = {"file": map(str, part), "kl": [path.parent.name[0] for path in part]}
        pd.DataFrame(rows).to_csv(table, index=False)
        for command in ("evaluate", "calibrate"):
            output = scratch / f"{command}-{len(part)}"
            timed(f"{command}, {len(part)} files", command, table, "-o", output)


def labels(data, scratch):
    """Labelling films for a finder."""
    films = sorted(data.glob("whole-films/*"))
    for part in (films[::10], films):
        folder = linked(scratch / f"films-{len(part)}", part)
        timed(f"finder label, {len(part)} films", "finder", "label", folder, "-o", f"{folder}-out")


def mri(data, scratch):
    """Copies of the template's labels."""
    for count in (2, 20):
        folder = linked(scratch / f"mri-{count}", [*data.glob("mri/*segmentation*")] * count)
        timed(f"measure-mri, {count} volumes", "measure-mri", folder, "-o", f"{folder}.csv")


def cohorts(data, scratch):
    """Simulated people, each with five visits."""
    for count in (1000, 10_000):
        cohort, out = scratch / f"cohort-{count}.csv", scratch / f"out-{count}"
        timed(
            f"simulate, {count} people",
            "prognosis",
            "simulate",
            "-o",
            cohort,
            "--people",
            str(count),
        )
        timed(f"prognosis evaluate, {count} people", "prognosis", "evaluate", cohort, "-o", out)
        knees = pd.read_csv(cohort)
        worse = np.random.default_rng(0).random(len(knees))
        visits = pd.concat(
            knees[["person", "side"]].assign(
                date=f"{2010 + year}-03-15", kl=(knees["kl"] + (worse < year / 40)).clip(0, 4)
            )
            for year in range(0, 10, 2)
        )
        tables = scratch / "visits.csv", scratch / "people.csv"
        visits.to_csv(tables[0], index=False)
        knees[["person", "age", "sex"]].drop_duplicates("person").to_csv(tables[1], index=False)
        timed(
            f"import visits, {count} people",
            "prognosis",
            "import",
            "visits",
            *tables,
            "-o",
            f"{out}.csv",
        )


if __name__ == "__main__":
    run_parts(__doc__, readings, labels, mri, cohorts)
