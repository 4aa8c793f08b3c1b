"""Run the prognosis study, in parallel, journalling each piece as it ends."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from kneegrade.journal import Journal, open_journal
from kneegrade.progress import SILENT, Progress
from kneegrade.studies.prognosis.crossval import FOLDS, cross_validate
from kneegrade.studies.prognosis.importance import fold_importance
from kneegrade.studies.prognosis.plan import Options, Plan
from kneegrade.studies.prognosis.report import write_report
from kneegrade.workspace import open_workspace

Pieces = Mapping[str, Callable[[], Any]]


def run_study(
    cohort: Path,
    output: Path,
    options: Options,
    *,
    workers: int | None = None,
    progress: Progress = SILENT,
) -> None:
    """Write `report.html` and its data. The same call resumes a run that was killed."""
    plan = Plan(cohort, options)
    progress.say(plan.cohort.describe())
    with open_workspace(output) as workspace:
        workspace.claim(plan.identity())
        with open_journal(workspace.journal) as journal:
            results = run_pieces(_pieces(plan), journal, workers=workers, progress=progress)
            progress.say("Writing the report.")
            write_report(plan, results, workspace.draft)
            workspace.publish()


def _pieces(plan: Plan) -> Pieces:
    pieces: dict[str, Callable[[], Any]] = {}
    for candidate, repeats in plan.repeats.items():
        sample = plan.sample(candidate)
        for repeat in range(repeats):
            seed = plan.options.seed * 1000 + repeat
            pieces[f"{candidate.name}/{repeat}"] = partial(cross_validate, candidate, sample, seed)
    explain = partial(fold_importance, plan.fullest, plan.sample(plan.fullest))
    for fold in range(FOLDS):
        given = {"seed": plan.options.seed * 1000, "permutations": plan.options.permutations}
        pieces[f"importance/{fold}"] = partial(explain, fold=fold, **given)
    return pieces


def run_pieces(
    pieces: Pieces, journal: Journal, *, workers: int | None, progress: Progress
) -> dict[str, list[Any]]:
    """Run those that the journal lacks; return all results, grouped by the name before `/`."""
    waiting = [name for name in pieces if not journal.has(name.encode(), "")]
    if done := len(pieces) - len(waiting):
        progress.say(f"Resuming: {done} of {len(pieces)} pieces are already done.")
    pool = Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
    finished = pool(delayed(_named)(name, pieces[name]) for name in waiting)
    for name, result in progress.track(finished, "Cross-validating", len(waiting)):
        journal.put(name.encode(), "", result)
    results: dict[str, list[Any]] = {}
    for name in pieces:
        results.setdefault(name.rpartition("/")[0], []).append(journal.get(name.encode()))
    return results


def _named(name: str, piece: Callable[[], Any]) -> tuple[str, Any]:
    return name, piece()
