"""A model's options, from keywords."""

import difflib
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict, cast

import numpy as np
import pandas as pd

from priorstream._errors import InvalidArgumentError
from priorstream._priors import PriorLike, write_prior
from priorstream.v1.model_pb2 import Factors, Family, HalfLife, Loss, ModelOptions, SharedOptions
from priorstream.v1.service_pb2 import UpdateModelRequest

MICROSECOND = timedelta(microseconds=1)


class Options(TypedDict, total=False):
    """model.proto documents each option. A half-life is in rows, or is a timedelta."""

    features: Iterable[str]
    intercept: bool
    loss: Literal[
        "squared",
        "logistic",
        "poisson",
        "negative_binomial",
        "zero_one",
        "clipped_squared",
        "experts",
        "choice",
    ]
    experts: Iterable[str]
    # A family's name; one prior, which stays fixed; or a list of priors to choose among.
    prior: (
        Literal["auto", "gaussian", "diagonal", "mixture", "subsets", "isolation"]
        | PriorLike
        | Sequence[PriorLike]
    )
    components: int
    label_range: tuple[float, float]
    alpha: float
    beta: float
    loss_bound: float
    bernstein_constant: float
    estimator: Literal["average", "mode", "draw"]
    variational: bool
    inference: Literal["default", "monte_carlo", "variational", "mean_field"]
    particles: int
    seed: int
    items: bool
    item_effects: bool
    item_slope: bool
    mood: bool
    factors: int | Literal["auto"]
    # Columns of names, with any number of values. Their memory is in bytes.
    shared: Iterable[str]
    pairs: Literal["auto", "none"]
    shared_memory: int
    own_values: int
    task_half_life: float | timedelta
    prior_half_life: float | timedelta
    expire_after: timedelta
    noise: Literal["auto", "shared"]
    tails: Literal["auto", "normal"]
    trail: int
    max_time_jump: timedelta | Literal["any"]


class Changes(TypedDict, total=False):
    """The options that a live model can change."""

    label_range: tuple[float, float] | None
    task_half_life: float | timedelta | None
    prior_half_life: float | timedelta | None
    expire_after: timedelta | None
    max_time_jump: timedelta | Literal["any"] | None


# The keywords that the schema spells otherwise.
FIELDS = {
    "intercept": "no_intercept",
    "prior": "family",
    "trail": "trail_rows",
    "expire_after": "expire_after_microseconds",
    "max_time_jump": "max_time_jump_microseconds",
}


def require_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        nearest = difflib.get_close_matches(str(value), choices, 1)
        remedy = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(choices)}"
        raise InvalidArgumentError(f"unknown {name} {value!r}; {remedy}")


def enum_value(name: str, value: str, enum: Any) -> Any:
    """Each enum's values are spelled NAME_VALUE."""
    numbers = {key.lower().removeprefix(f"{name}_"): number for key, number in enum.items()}
    require_choice(name, value, numbers)
    return numbers[value]


def write_options(options: Options) -> ModelOptions:
    message = ModelOptions()
    for name, value in options.items():
        require_choice("option", name, Options.__annotations__)
        try:
            if value is not None:
                _write_option(name, value, message)
        except InvalidArgumentError:
            raise
        except (TypeError, ValueError) as cause:
            raise InvalidArgumentError(f"{name} = {value!r} is not valid: {cause}") from cause
    for name, owner, default in (
        ("experts", "loss", "experts"),
        ("components", "prior", "mixture"),
    ):
        if options.get(name) is not None and options.get(owner, default) != default:
            raise InvalidArgumentError(f"{name} needs {owner}={default!r}")
    return message


def write_changes(model: str, changes: Changes) -> UpdateModelRequest:
    """Any option is sent, so that the engine can say why it cannot change."""
    request = UpdateModelRequest(model=model, options=write_options(cast(Options, changes)))
    for name, value in changes.items():
        if not write_options(cast(Options, {name: value})).ListFields():
            request.clear.append(FIELDS.get(name, name))
    return request


def _write_option(name: str, value: Any, message: ModelOptions) -> None:
    if isinstance(value, np.timedelta64):
        # As it is, it would pass for a number.
        value = pd.Timedelta(value)
    match name:
        case "features":
            message.features.extend(_names(value))
        case "intercept":
            message.no_intercept = not value
        case "loss":
            require_choice(name, value, Loss.DESCRIPTOR.fields_by_name)
            getattr(message.loss, value).SetInParent()
        case "experts":
            message.loss.experts.names.extend(_names(value))
        case "prior":
            _write_family(value, message.family)
        case "components":
            message.family.mixture.components = value
        case "label_range":
            message.label_range.low, message.label_range.high = value
        case "estimator" | "inference" | "noise" | "tails":
            setattr(message, name, enum_value(name, value, getattr(ModelOptions, name.title())))
        case "trail":
            message.trail_rows = value
        case "items":
            if value:
                message.items.SetInParent()
        case "item_effects" | "item_slope" | "mood":
            setattr(message.items, f"no_{name.removeprefix('item_')}", not value)
        case "factors":
            message.factors.CopyFrom(_factors(value))
            message.factors.SetInParent()
        case "shared":
            message.shared.columns.extend(_names(value))
        case "pairs":
            message.shared.pairs = enum_value(name, value, SharedOptions.Pairs)
        case "shared_memory":
            message.shared.memory_bytes = value
        case "own_values":
            message.shared.own_values = value
        case "task_half_life" | "prior_half_life":
            _write_half_life(value, getattr(message, name))
        case "expire_after":
            message.expire_after_microseconds = value // MICROSECOND
        case "max_time_jump":
            message.max_time_jump_microseconds = _time_jump(value)
        case _:
            setattr(message, name, value)


def _names(value: Iterable[str]) -> Iterable[str]:
    if isinstance(value, str):
        raise TypeError("give a list of names")
    return map(str, value)


def _factors(value: object) -> Factors:
    if isinstance(value, str) and value == "auto":
        return Factors(automatic=True)
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and value >= 0:
        return Factors(count=int(value))
    raise ValueError('give "auto", or a count, of which 0 is none')


def _time_jump(value: object) -> int:
    if isinstance(value, timedelta) and value >= MICROSECOND:
        return value // MICROSECOND
    if isinstance(value, str) and value == "any":
        return 0
    raise ValueError('give a timedelta above 0, or "any"')


def _write_family(value: Any, family: Family) -> None:
    if isinstance(value, str):
        names = ("auto", "gaussian", "diagonal", "mixture", "subsets", "isolation")
        require_choice("prior", value, names)
        getattr(family, "automatic" if value == "auto" else value).SetInParent()
    elif isinstance(value, Sequence):
        family.finite.CopyFrom(Family.Finite(priors=map(write_prior, value)))
    else:
        family.fixed.prior.CopyFrom(write_prior(value))


def _write_half_life(value: float | timedelta, half_life: HalfLife) -> None:
    if isinstance(value, timedelta):
        half_life.microseconds = value // MICROSECOND
    else:
        half_life.rows = value
