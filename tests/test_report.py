"""A report's plots show what its sentences say, in the user's style."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.io.trials import load_trials
from neurorl.plots.conclusions import plot_leads
from neurorl.plots.style import styled
from neurorl.report.comparison import write_comparison
from neurorl.report.page import Panel, _drawn
from neurorl.report.saved_traces import saved_traces

OUTCOME = {"signals": {"da_outcome": "outcome"}, "readout": "rpe", "habits": False}


@pytest.fixture(scope="module")
def result():
    """Of six animals, one of which has few trials and a signal a thousand times the others'."""
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=6, n_trials=300, rng=0)
    trials = nrl.record(sim, snr=4, rng=1).query("subject != 6 or trial <= 40")
    trials = trials.assign(
        da_outcome=trials["da_outcome"] * np.where(trials["subject"] == 6, 1e3, 1)
    )
    return nrl.analyse(trials.sort_values("trial"), "sarsa", **OUTCOME)


def test_animals_that_the_verdict_leaves_out_are_in_no_plot(result):
    assert result.conclusions["left_out"].tolist() == [[6], [6]]
    for target in ("da_outcome", "choices"):
        assert sorted(result.leads(target).index) == [1, 2, 3, 4, 5]
        assert len(result.comparison.answers[target].learns.effect.each) == 5
    assert result.responses("da_outcome")["response"].abs().max() < 3


def test_the_paired_differences_average_to_the_verdicts_effect(result):
    row = result.conclusions.set_index("target").loc["choices"]
    assert result.leads("choices")[row["learns_against"]].mean() == pytest.approx(
        row["learns_effect"]
    )


def test_time_courses_follow_the_users_rows(result):
    trials = result.study.trials  # in which the animals take turns
    errors = result.best("da_outcome").regressors()["outcome_prediction"].to_numpy()
    traces = pd.DataFrame({0.0: trials["reward"], 0.5: trials["subject"], 1.0: errors})
    courses = result.time_courses("da_outcome", traces)
    at = {time: rows for time, rows in courses.groupby("time")}
    assert_allclose(at[0.0]["response"], at[0.0]["outcome"] == "reward 1")
    assert_allclose(at[0.5]["response"], at[0.5]["subject"])
    by_half = at[1.0].groupby("expected")["response"]
    assert by_half.min()["high"] > by_half.max()["low"]
    with pytest.raises(ValueError, match="has 10 rows"):
        result.time_courses("da_outcome", traces[:10])


def test_saved_traces_are_found_after_the_table_was_edited(command, tmp_path):
    sim = nrl.simulate("bandit", "sarsa", n_trials=30, rng=0)
    raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=1), rate=20, rng=2)[0]
    raw.to_csv(tmp_path / "raw.csv", index=False)
    events.to_csv(tmp_path / "events.csv", index=False)
    command("extract", tmp_path / "raw.csv", "--events", tmp_path / "events.csv", "--out", tmp_path)
    pd.read_csv(path := tmp_path / "trials.csv")[10::2].to_csv(path, index=False)
    trials = load_trials([path], None, None, None)
    found = saved_traces(trials, "da_outcome", "outcome")
    assert_allclose(found, np.load(tmp_path / "traces.npz")["da_outcome"][10::2])
    assert saved_traces(trials, "another", "outcome") is None


def test_saved_panels_have_text_as_text_and_the_users_style(result, tmp_path):
    style = {"font.family": "serif", "axes.prop_cycle": "cycler(color=['#123456'])"}
    for suffix in ("svg", "pdf"):
        with rc_context(style):
            write_comparison(nrl.compare(result.scores), tmp_path, figures=suffix)
    svg = (tmp_path / "figure_01_leads_choices.svg").read_text(encoding="utf-8")
    assert ">Lead of sarsa</text>" in svg and "Serif" in svg
    assert "#123456" in svg and "#0072b2" not in svg
    pdf = (tmp_path / "figure_01_leads_choices.pdf").read_bytes()
    assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf
    assert "<details>\n<summary>Table" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("size", [9, 18])
@pytest.mark.parametrize("scale", [1e-4, 0.3, 1e3])
def test_no_label_or_error_bar_is_cut_off(size, scale):
    leads = scale * pd.DataFrame({"a model with a long name": [-1, 3], "b": [0.1, 0.2]})

    def draw(ax):
        plot_leads(leads, ax=ax).set_ylabel("Model")

    with rc_context({"font.size": size}), styled():
        figure = _drawn(Panel("leads", draw))
        box, (ax,) = figure.get_tightbbox(), figure.axes
    assert min(box.min) >= 0 and (box.max <= figure.get_size_inches()).all()
    margin = 12.706 * 2 * scale  # t with one degree of freedom, times the standard error
    assert ax.get_xlim()[0] < scale - margin and scale + margin < ax.get_xlim()[1]
