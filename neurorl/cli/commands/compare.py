from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neurorl.cli.outputs import Figures
from neurorl.cli.reading import Column, Where, columns_of, condition_of


def compare(
    scores: Annotated[
        list[Path],
        Argument(
            help="Files or folders: algorithm, task, run, score (and step); model, target, "
            "subject, score; or what a trainer wrote."
        ),
    ],
    out: Annotated[Path, Option(help="The folder for the tables and the report.")] = Path(
        "comparison"
    ),
    column: Column = None,
    where: Where = None,
    names: Annotated[
        str | None,
        Option(metavar="PATTERN", help="What files' names mean, as in {task}/{algorithm}_{run}."),
    ] = None,
    test: Annotated[
        str | None,
        Option(
            help="welch (the default for runs), paired (for subjects), student, mann_whitney, "
            "ranked_t, bootstrap or permutation."
        ),
    ] = None,
    correction: Annotated[str, Option(help="holm, bonferroni or none.")] = "holm",
    alpha: Annotated[float, Option(help="The level of the tests.")] = 0.05,
    effect_size: Annotated[
        float, Option(help="The smallest difference that matters, in SDs, for power.")
    ] = 1.0,
    normalise: Annotated[
        str | None, Option(metavar="range|FILE", help="By range, or by a table of task, low, high.")
    ] = None,
    nonfinite: Annotated[
        str, Option(help="What NaN and infinite scores count as: error, worst, drop or a number.")
    ] = "error",
    curve_score: Annotated[str, Option(help="A training log's score: final or mean.")] = "final",
    interval: Annotated[str, Option(help="stretched or percentile.")] = "stretched",
    resamples: Annotated[int | None, Option(help="For the bootstrap.")] = None,
    seed: Annotated[int, Option(min=0, help="For the bootstrap and permutations.")] = 0,
    figures: Figures = None,
) -> None:
    """Compare algorithms or models from a table of scores."""

    from neurorl._checks import listing
    from neurorl.analysis.comparison import compare as compare_scores
    from neurorl.io.output import results_folder
    from neurorl.io.provenance import write_run
    from neurorl.io.scores import find_scores, read_reference, read_scores
    from neurorl.io.understood import understood
    from neurorl.report.comparison import write_comparison

    reading: dict[str, Any] = {
        "columns": columns_of("--column", column),
        "names": names,
        "where": condition_of(where),
    }
    options: dict[str, Any] = {
        "test": test,
        "correction": correction,
        "alpha": alpha,
        "effect_size": effect_size,
        "normalise": normalise,
        "nonfinite": nonfinite,
        "curve_score": curve_score,
        "interval": interval,
        "n_resamples": resamples,
    }
    with suppress(ValueError):
        options["nonfinite"] = float(nonfinite)
    inputs, arguments = find_scores(scores), dict(options)
    with understood() as lines:
        table = read_scores(inputs, **reading)
    if normalise and normalise != "range":
        inputs.append(Path(normalise))
        arguments["normalise"] = read_reference(normalise)
    result = compare_scores(table, rng=seed, **arguments)
    with results_folder(out, inputs) as folder:
        title = f"Comparison of {listing((path.name for path in scores), 3)}"
        write_comparison(result, folder, title=title, rng=seed, figures=figures)
        write_run(
            folder / "run.json",
            options | reading | {"command": "compare", "seed": seed, "understood": lines},
            inputs,
        )
    print(f"{result}\n\nThe report is {out / 'report.html'}, beside the tables.")
