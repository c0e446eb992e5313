from typing import Any

import numpy as np

from neurorl.engine import END
from neurorl.tasks.outcomes import Outcomes
from neurorl.tasks.tabular import Tabular


class Mdp(Tabular):
    """Any Markov decision process, given as arrays.

    transitions: P(next state | state, action), as states x actions x states. One more column is
        the chance that the trial ends. A row of zeros is an action that the state does not offer.
    rewards: states x actions, or the shape of `transitions`.
    start: the first state, or a probability for each state.
    terminal: states on entering which the trial ends.
    """

    name = "mdp"

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        start: Any = 0,
        terminal: Any = (),
        max_steps: int = 1000,
    ) -> None:
        chance, reward = _numbers("transitions", transitions), _numbers("rewards", rewards)
        if chance.ndim != 3 or chance.shape[2] - chance.shape[0] not in (0, 1) or not chance.size:
            raise ValueError(f"transitions must be states x actions x states; got {chance.shape}.")
        if reward.shape not in (chance.shape, chance.shape[:2]):
            raise ValueError(
                f"rewards must have the shape {chance.shape[:2]} or {chance.shape}; "
                f"got {reward.shape}."
            )
        n_states, n_actions, n_columns = chance.shape
        reward = np.broadcast_to(reward.reshape(n_states, n_actions, -1), chance.shape).copy()
        ends = _states("terminal", terminal, n_states)
        chance[ends], reward[ends] = np.eye(n_columns)[ends, None], 0.0
        _require_chances("transitions", chance, may_be_zero=True)
        if not (acts := chance.any(axis=(1, 2))).all():
            raise ValueError(
                f"transitions offers no action in state {acts.argmin()}. If trials end there, "
                "list it in terminal."
            )
        leads_to = np.append(np.arange(n_states), END)
        leads_to[ends] = END
        possible = np.argsort(chance == 0, axis=2, kind="stable")
        possible = possible[..., : np.count_nonzero(chance, axis=2).max()]
        chance, reward = (np.take_along_axis(x, possible, axis=2) for x in (chance, reward))
        outcomes = Outcomes(chance, leads_to[possible], reward)
        super().__init__(outcomes, _start(start, n_states), range(n_actions), max_steps)


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        numbers = np.asarray(given, float).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers.") from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must hold finite numbers.")
    return numbers


def _states(name: str, given: Any, n_states: int) -> np.ndarray:
    listed = np.ravel(given)
    if listed.dtype == bool or not np.isin(listed, range(n_states)).all():
        raise ValueError(f"{name} must name states from 0 to {n_states - 1}; got {given}.")
    return listed.astype(int)


def _require_chances(name: str, chance: np.ndarray, may_be_zero: bool = False) -> None:
    total = chance.sum(axis=-1)
    whole = (np.abs(total - 1) < 1e-6) | (may_be_zero & (total == 0))
    if (bad := ~whole | (chance < 0).any(axis=-1)).any():
        at = np.argwhere(bad)[0].tolist()
        raise ValueError(
            f"{name}{at or ''} must be probabilities that sum to 1; they sum to "
            f"{total[*at]:g}, and the least is {chance[*at].min():g}."
        )


def _start(given: Any, n_states: int) -> np.ndarray:
    if np.ndim(given) == 0:
        return 1.0 * (np.arange(n_states) == _states("start", given, n_states))
    chance = _numbers("start", given)
    if chance.shape != (n_states,):
        raise ValueError(f"start must be a state, or {n_states} probabilities; got {given}.")
    _require_chances("start", chance)
    return chance
