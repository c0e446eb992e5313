"""A rule's exact gradients, of its errors and its likelihood, against central differences."""

import numpy as np
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.data.dataset import make_dataset
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model


def assert_gradients_agree(task, learner, params):
    trials = nrl.simulate(task, learner, params, n_trials=60, rng=1).trials
    data = make_dataset(trials, nrl.task(task))
    model = Model.of(nrl.learner(learner), data.task, params, free=params)
    agent = Agent(model)
    agent.load(data.tape, data.scored_choices(), keep=True)
    agent.kernel.run(agent.run.address, 0, data.tape.n_steps)

    plain = Agent(Model.of(model.learner, data.task, params))
    for lane, name in enumerate(model.free):
        sides = []
        for shift in (1e-7, -1e-7):
            plain.set(params | {name: params[name] + shift})
            plain.load(data.tape, data.scored_choices(), keep=True)
            plain.replay(data.steps_of(0))
            found = plain.outputs()
            sides.append(np.append(found["rpe"], np.nansum(found["log_p"])))
        exact = np.append(agent.run["outputs"][1], agent.run["loglik"])["partials"][:, lane]
        assert_allclose(exact, (sides[0] - sides[1]) / 2e-7, rtol=1e-5, atol=1e-5, err_msg=name)
