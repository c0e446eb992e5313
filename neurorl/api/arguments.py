"""Check a study's options, and share them out among its learners."""

from collections.abc import Mapping
from typing import Any

from neurorl.engine import Learner, Task
from neurorl.engine.model import parameters_on
from neurorl.fitting.plan import FIT_TO
from neurorl.learners import learner
from neurorl.schema.messages import as_names, listing, require_known


def check_signals(signals: Mapping[str, str] | None, fit_to: str) -> dict[str, str]:
    require_known("fit_to", fit_to, FIT_TO)
    if not isinstance(signals or {}, Mapping):
        raise ValueError("signals must give each column's event, as in {'da_outcome': 'outcome'}.")
    if fit_to == "signals" and not signals:
        raise ValueError("There is no signal to fit to. Name one, with its event.")
    if "choices" in (signals or {}):
        raise ValueError("A signal cannot be called 'choices'. Rename the column.")
    return dict(signals or {})


def split_lmfit_parameters(
    free: Any, fixed: Mapping[str, Any] | None, bounds: Mapping[str, Any] | None
) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """Plain names, values and bounds. In `fixed`, lmfit's parameters are fixed whatever `vary`."""
    values = {name: getattr(x, "value", x) for name, x in (fixed or {}).items()}
    if not isinstance(free, Mapping):
        return as_names(free), values, dict(bounds or {})
    if not all(hasattr(x, "vary") and not x.expr for x in free.values()):
        raise ValueError("free takes names, or lmfit's Parameters without expressions.")
    varied = {name: (x.min, x.max) for name, x in free.items() if x.vary}
    held = {name: x.value for name, x in free.items() if not x.vary}
    return list(varied), held | values, varied | dict(bounds or {})


def named_learners(given: Any) -> dict[str, Learner]:
    if isinstance(given, Mapping):
        pairs = [(str(name), learner(rule)) for name, rule in given.items()]
    else:
        rules = map(learner, [given] if isinstance(given, str | Learner | type) else given)
        pairs = [(rule.name, rule) for rule in rules]
    names = [name for name, _ in pairs]
    if not names or len({*names, "reward", "state"}) < len(names) + 2:
        raise ValueError(
            "Give at least one learner, and each a name of its own other than 'reward' and "
            f"'state'; got: {listing(names)}."
        )
    return dict(pairs)


def share_out(rules: Mapping[str, Learner], task: Task, **options: Any) -> dict[str, Any]:
    """For each learner, the part of every option that names its own parameters."""
    owned = {name: parameters_on(rule, task) for name, rule in rules.items()}
    anyones = dict.fromkeys(name for parameters in owned.values() for name in parameters)
    shares: dict[str, Any] = {name: {} for name in rules}
    for option, given in options.items():
        entries = dict.fromkeys(given) if isinstance(given, list) else given or {}
        for name in entries:
            require_known("parameter", name, anyones)
        for name, parameters in owned.items():
            shares[name][option] = {k: x for k, x in entries.items() if k in parameters}
    for name, share in shares.items():
        free = {k for k, p in owned[name].items() if p.free} | set(share["free"])
        for option in ("priors", "bounds"):  # `beta`, for one, is held in an actor-critic
            share[option] = {k: x for k, x in share[option].items() if k in free}
    for option in ("priors", "bounds"):
        for name in options[option] or ():
            require_known("free parameter", name, {k for x in shares.values() for k in x[option]})
    return shares
