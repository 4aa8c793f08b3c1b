"""`kneegrade grade`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from kneegrade.cli import options, show
from kneegrade.cli.progress import ShownProgress


def grade(
    paths: options.Paths,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .jsonl, .parquet or .xlsx file. With it, a stopped run resumes.",
        ),
    ] = None,
    model: options.Model = None,
    finder: options.Finder = None,
    crops: options.Crops = False,
    ids: Annotated[
        bool, Option("--ids", help="Add person, accession and study_date from DICOM.")
    ] = False,
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Grade on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Grade each knee in files and folders."""
    from kneegrade.batch.isolation import Job
    from kneegrade.batch.rows import columns
    from kneegrade.batch.run import grade_archive
    from kneegrade.tables.write import check_writable, write_table

    if output:
        check_writable(output)
    job, progress = Job.of(model, finder=finder, crops=crops), ShownProgress()
    with grade_archive(
        paths, job, output=output, ids=ids, workers=workers, scheduler=scheduler, progress=progress
    ) as results:
        if output:
            write_table(output, columns(ids=ids), results)
        elif sys.stdout.isatty():
            show.grades(results, ids=ids)
        else:
            show.csv(columns(ids=ids), results)
        sys.stdout.flush()
    progress.say(show.tally(len(results.files), results.tally))
    if output:
        progress.say(f"Wrote {output}.")
    if any(status == "error" for status, _ in results.tally):
        raise Exit(1)
