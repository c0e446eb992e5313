"""Compiles rules and tasks, and runs them. The names here are those for writing one."""

from neurorl.engine._numba.dual import value
from neurorl.engine.learner import Array, Learner, Memory, Number, Params, State, Step
from neurorl.engine.parameters import Parameter
from neurorl.engine.rng import integer, normal, uniform
from neurorl.engine.states import feature, n_features, weight
from neurorl.engine.task import END, Column, Response, Task, Trial, Variables
from neurorl.engine.updates import best, reinforce, update

__all__ = [
    "END",
    "Array",
    "Column",
    "Learner",
    "Memory",
    "Number",
    "Parameter",
    "Params",
    "Response",
    "State",
    "Step",
    "Task",
    "Trial",
    "Variables",
    "best",
    "feature",
    "integer",
    "n_features",
    "normal",
    "reinforce",
    "uniform",
    "update",
    "value",
    "weight",
]
