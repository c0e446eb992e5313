"""The tables behind the two plots that show a conclusion."""

import numpy as np
import pandas as pd

from neurorl._checks import Label
from neurorl.analysis.ranking import Standings
from neurorl.fitting.fit import Fit
from neurorl.fitting.likelihood import Likelihood
from neurorl.observations.segments import segments_for

_N_BINS = 5


def leads_over_rival(scores: pd.DataFrame, target: Label) -> pd.DataFrame:
    """Subjects x learners: each score less that of the best rival, which names the columns."""
    standings = Standings(scores, target)
    table = scores[scores["target"] == target].pivot(
        index="subject", columns="model", values="score"
    )
    rival = standings.rivals[0]
    leads = table[list(standings.models.values())].sub(table.get(rival, 0), axis=0)
    return leads.rename_axis(columns=rival)


def responses_by_expectation(fit: Fit, signal: str) -> pd.DataFrame:
    """Each animal's mean `response` by `outcome`, in fifths of the fit's `expectation`.

    At an event without reward, the expectation is the value that the event leads to.
    """
    likelihood, parts = Likelihood(fit.spec), []
    for subject, values in zip(fit.subjects, fit.values(), strict=True):
        own = segments_for(subject, signal).in_own_units()
        if values is None or not len(own.step):
            continue
        likelihood.replay(subject, np.array([values[name] for name in fit.spec.model.free]))
        prediction, rpe = likelihood.agent.run["outputs"]["value"][:2, own.step]
        paid = subject.tape.reward[own.step]
        columns = {
            "paid": paid,
            "before": prediction,
            "ahead": prediction + rpe,
            "response": own.response,
        }
        parts.append(pd.DataFrame({"subject": fit.study.animal_of(subject.label), **columns}))
    table = pd.concat(parts, ignore_index=True)
    paid = table["paid"]
    outcome: np.ndarray | pd.Series | str
    if paid.nunique() > 3:
        outcome = np.where(paid > paid.mean(), "larger reward", "smaller reward")
    else:
        outcome = paid.map("reward {:g}".format) if paid.any() else "no reward at this event"
    table = table.assign(outcome=outcome, expectation=table["before" if paid.any() else "ahead"])
    fifth = np.ceil(_N_BINS * table["expectation"].rank(pct=True)).rename("bin")
    means = table.groupby(["outcome", fifth, "subject"])[["expectation", "response"]].mean()
    return means.reset_index()
