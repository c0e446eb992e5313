from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neurorl.cli.pairs import Names, pairs_of


def compare(
    scores: Annotated[
        Path,
        Argument(help="algorithm, task, run, score (and step); or model, target, subject, score."),
    ],
    out: Annotated[Path, Option(help="The folder for the tables and the report.")] = Path(
        "comparison"
    ),
    column: Annotated[
        Names, Option(metavar="OURS=THEIRS", help="What the file calls a column.")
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
) -> None:
    """Compare algorithms or models from a table of scores."""

    from neurorl.analysis.comparison import compare as compare_scores
    from neurorl.io.output import results_folder
    from neurorl.io.provenance import write_run
    from neurorl.io.scores import read_reference, read_scores
    from neurorl.report.comparison import write_comparison

    columns = pairs_of("--column", column)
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
    inputs, arguments = [scores], dict(options)
    if normalise and normalise != "range":
        inputs.append(Path(normalise))
        arguments["normalise"] = read_reference(normalise)
    result = compare_scores(read_scores(scores, columns), rng=seed, **arguments)
    with results_folder(out, inputs) as folder:
        write_comparison(result, folder, title=f"Comparison of {scores.name}", rng=seed)
        write_run(
            folder / "run.json",
            options | {"command": "compare", "columns": columns, "seed": seed},
            inputs,
        )
    print(f"{result}\n\nThe report is {out / 'report.html'}, beside the tables.")
