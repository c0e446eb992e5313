from neurorl.engine import Array, Learner, Memory, Number, Params, Step, update


class TD(Learner):
    """TD learning of state values (Sutton & Barto 2018, eq. 6.2). It has no policy."""

    name = "td"
    arrays = {"v": Array("states", start="q0")}

    @staticmethod
    def learn(p: Params, m: Memory, step: Step) -> tuple[Number, Number]:
        prediction = m.v[step.state]
        rpe = step.reward + p.gamma * m.v[step.next_state] - prediction
        update(p, m.v, step, rpe)
        return prediction, rpe
