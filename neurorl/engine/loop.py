"""The one loop behind simulation, replay, the likelihood and its gradient.

Steps are read from a tape. In a simulation the task writes each step just before it is read, and
the action is drawn, not looked up. In a fit the numbers are duals.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurorl.engine._numba.bundle import Schema, call, opener
from neurorl.engine._numba.compiler import unchecked
from neurorl.engine._numba.dual import matters
from neurorl.engine._numba.views import few_like, head
from neurorl.engine.design import enter_condition, forget_conditions, make_read_inputs
from neurorl.engine.fourier import fourier_features
from neurorl.engine.learner import Learner, step_with
from neurorl.engine.policy import (
    add_choice,
    argmax,
    draw,
    entry_of,
    flush_product,
    forget_choices,
    log_probability,
    make_prefer,
    remember_choice,
    reset_loglik,
    softmax,
)
from neurorl.engine.states import Compound, Dense, Features
from neurorl.engine.tape import (
    EARNERS,
    ENDS,
    FIRST,
    FREE,
    NEXT_STATE,
    RESTART,
    STATE,
    TERMINAL,
    TRUNCATED,
)
from neurorl.engine.updates import extend_trace

NOT_NEGATIVE = 2**62 - 1  # a mask that spares each index its check for a negative value
BEGIN = -1  # sent to the task in place of an action
DENSE = 3  # in place of a number of active features


def _nothing_at_start(p: Any, m: Any) -> None: ...
def _nothing_to_plan(p: Any, m: Any, state: Any, options: Any) -> None: ...
def _indifferent(p: Any, m: Any, state: Any, action: int) -> float:
    return 0.0


@unchecked
def _table_row(run: Any, i: int, which: int) -> int:
    tape = run.tape
    return np.intp(tape.state[i] if which == STATE else tape.next_state[i])  # type: ignore[return-value]


@unchecked
def _feature_list(run: Any, i: int, which: int) -> Features:
    tape = run.tape
    length: Any = np.intp(tape.lengths[i, which])
    if run.always_active:  # a length that is known when compiling unrolls each loop over features
        length = run.always_active if length else 0
    return Features(head(tape.features, (i, which), length), head(tape.weights, (i, which), length))


@unchecked
def _compound(run: Any, i: int, which: int) -> Compound:
    rows, weights = _feature_list(run, i, which)
    return Compound(rows, weights)


def _nothing_to_observe(run: Any, i: int, which: int) -> None: ...


@unchecked
def _observe(run: Any, i: int, which: int) -> None:
    """Map an observation to its features. Those of one step's next state serve the next step."""
    basis, observations = run.basis, run.tape.observation
    out = head(basis.features, ((i + which) & 1,), basis.features.shape[1])
    fourier_features(basis, head(observations, (i, which), observations.shape[2]), out)


@unchecked
def _dense(run: Any, i: int, which: int) -> Dense:
    ended = which == NEXT_STATE and run.tape.next_state[i] == run.end
    return Dense(head(run.basis.features, ((i + which) & 1,), 0 if ended else run.basis.size))


@unchecked
def options_row(bundle: Any, i: int, state: int) -> int:
    """Where the options of step i are listed. A masked task lists them anew, in alternate rows."""
    if bundle.masked:
        return 2 if state == bundle.end else i & 1
    return np.intp(state)  # type: ignore[return-value]


@unchecked
def _earning_row(run: Any, i: int) -> Any:
    return Features((np.intp(run.tape.state[i]),), (1.0,))  # type: ignore[arg-type]


@unchecked
def _earning_features(run: Any, i: int) -> Any:
    return _feature_list(run, i, EARNERS)


@unchecked
def _refill(run: Any) -> None:
    for k in range(len(run.tables)):
        source = run.source[k]
        run.tables[k] = run.values[source] if source >= 0 else run.initial_tables[k]
    # The first word is the rule's random stream. A simulation lets it run on, and a replay rewinds
    # it, so that a likelihood is the same at each evaluation.
    for k in range(1 if run.drawing else 0, len(run.words)):
        run.words[k] = run.initial_words[k]
    forget_choices(run)


@unchecked
def _clear_terminal_values(run: Any) -> None:
    for k in range(len(run.pinned)):
        run.tables[run.pinned[k]] = 0.0


def make_loop(
    learner: Learner,
    schema: Schema,
    n_active: int,
    width: int,
    fitting: bool,
    varies: bool,
    inputs: tuple[str, ...],
) -> Callable[[int, int, int], int]:
    """The loop for one rule, and for bundles with this schema.

    Told that every choice is among `width` options, the compiler unrolls every loop over them and
    keeps them in registers. A width of 0 serves any task. `n_active` is 0 on a tabular task, 1
    where a state is one feature, 2 where it may be several, and `DENSE` on a continuous task.
    With `varies`, some parameter changes from row to row.
    """
    fingerprint = learner.fingerprint()
    names, writes_freely = fingerprint.names, fingerprint.assigns
    chooses_ahead = bool(names & {"next_action", "next_policy"})
    reads_policy = bool(names & {"policy", "next_policy"})
    always_weighs = reads_policy or learner.hook("plan") is not None
    start, learn = learner.hook("start") or _nothing_at_start, learner.hook("learn")
    plan = learner.hook("plan") or _nothing_to_plan
    has_policy = learner.has_policy
    prefer = make_prefer(learner.hook("preference") or _indifferent)
    state_at = (_table_row, _feature_list, _compound, _dense)[n_active]
    observe = _observe if n_active == DENSE else _nothing_to_observe
    earners_at = _earning_features if n_active in (1, 2) else _earning_row
    open_bundle = opener(schema)
    make_step, read_inputs = step_with(inputs), make_read_inputs(len(inputs))

    @unchecked
    def n_options(run: Any, state: int) -> Any:
        n = np.intp(run.n_options[state])
        return (width if n > 1 else 1) if width else max(n, 1)

    @unchecked
    def choose(run: Any, i: int, state: Any, options: Any, acts: bool) -> int:
        """The action of step i. Where the trial ends before it `acts`, the favourite stands in."""
        tape, n = run.tape, len(options)
        drawing = run.drawing and acts and (tape.flags[i] & FREE) != 0
        counted = drawing if run.drawing else acts and run.counted[i]
        first = acts and (tape.flags[i] & FIRST) != 0
        action = tape.action[i] if acts else options[0]
        if not fitting and acts and run.keep:
            run.log_p[i] = np.nan
        if n == 1:
            if reads_policy:
                run.policy[i & 1, action] = 1.0
        elif counted or always_weighs or not acts:
            logits, probabilities = run.logits, run.probabilities
            if width:
                logits, probabilities, n = few_like(logits), few_like(probabilities), width
                options = head(options, (), n)
            plan(run.p, run.m, state, options)
            prefer(run, state, options, first, logits)
            softmax(run.p.epsilon, run.greedy, logits, n, probabilities)
            for k in range(n if reads_policy else 0):
                run.policy[i & 1, options[k]] = probabilities[k]
            if drawing:
                action = options[draw(run.rng, probabilities, n)]
            elif not acts:
                action = options[argmax(logits, n)[0]]
            if fitting:
                if counted:
                    add_choice(run, options, action, logits, probabilities)
                    if run.keep:
                        run.chosen[i] = entry_of(options, action, probabilities)
            elif counted and has_policy and run.keep:
                run.log_p[i] = log_probability(run.greedy, options, action, logits, probabilities)
        if first:
            remember_choice(run, action)
        return np.intp(action)  # type: ignore[return-value]

    @unchecked
    def loop(address: int, i: int, pause: int) -> int:
        """Run from step i, opening no trial from `pause` on, and return the next step's index.

        In a fit each call stands alone: learning starts afresh at the first whole trial.
        """
        run = open_bundle(address)
        p, tape, now, n_actions = run.p, run.tape, run.now, run.policy.shape[1]
        opens_trial, action, next_action = True, 0, 0
        if fitting:
            reset_loglik(run)
            while 0 < i < run.stop and not tape.flags[i - 1] & ENDS:
                i += 1
        first = i
        if varies:
            forget_conditions(run.design)
        while i < run.stop:
            i &= NOT_NEGATIVE
            if opens_trial:
                if i >= pause or (run.drawing and now.trials_left == 0):
                    break
                if run.drawing:
                    now.trials_left -= 1
                    call(run.task_kernel, run.task, i, BEGIN)
            if varies and (opens_trial or tape.row[i] != tape.row[i - 1]):
                enter_condition(run.design, run.values, np.intp(tape.row[i]))
            if opens_trial:
                if tape.flags[i] & RESTART or (fitting and i == first):
                    _refill(run)
                    start(p, run.m)
                    _clear_terminal_values(run)
                while fitting and run.skips_cues[0] and not tape.flags[i] & (FIRST | FREE | ENDS):
                    i += 1
                run.trace.length[0] = 0
                observe(run, i, STATE)
            here = tape.state[i]
            state = state_at(run, i, STATE)
            listed = options_row(run, i, here)
            options = head(run.options, (listed,), n_options(run, listed))
            if opens_trial or not chooses_ahead:
                action = choose(run, i, state, options, True)
            if run.drawing:
                call(run.task_kernel, run.task, i, action)

            flags, there = tape.flags[i], tape.next_state[i]
            opens_trial = (flags & ENDS) != 0
            observe(run, i, NEXT_STATE)
            next_state = state_at(run, i, NEXT_STATE)
            listed = options_row(run, i + 1, there)
            next_options = head(run.options, (listed,), n_options(run, listed))
            if chooses_ahead:
                next_action = choose(run, i + 1, next_state, next_options, not opens_trial)
            if run.learning:
                between_trials = here == run.end
                if matters(p.lam) and not between_trials:
                    extend_trace(run.trace, p.gamma * p.lam, state, action)
                step = make_step(
                    state,
                    action,
                    tape.reward[i],
                    next_state,
                    next_action,
                    options,
                    next_options,
                    head(run.policy, (i & 1,), n_actions),
                    head(run.policy, (~i & 1,), n_actions),
                    (flags & TERMINAL) != 0,
                    (flags & TRUNCATED) != 0,
                    np.intp(tape.event[i]),  # type: ignore[arg-type]
                    earners_at(run, i).rows,  # numba will not return a bare view
                    run.trace,
                    *read_inputs(run.design, np.intp(tape.row[i])),
                )
                prediction, rpe = learn(p, run.m, step)
                if run.keep:
                    run.outputs[0, i], run.outputs[1, i] = prediction, rpe
                    for k in range(run.n_extras):
                        run.outputs[2 + k, i] = run.tables[k]
                if between_trials or writes_freely:
                    _clear_terminal_values(run)
            action = next_action
            i += 1
        if fitting:
            flush_product(run)
        return i

    return loop
