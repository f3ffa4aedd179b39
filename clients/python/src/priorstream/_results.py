"""Replies about rows and tasks, as arrays. service.proto documents each field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Floats
from priorstream.v1 import service_pb2 as pb


def vector(values: Sequence[float]) -> Floats:
    return np.array(values, dtype=np.float64)


def square(values: Sequence[float]) -> Floats:
    side = round(len(values) ** 0.5)
    return vector(values).reshape(side, side)


@dataclass(frozen=True, eq=False)
class Posterior:
    features: list[str]
    mean: Floats
    covariance: Floats
    component_probabilities: Floats
    probabilities: Floats

    def to_frame(self) -> pd.DataFrame:
        """Each coefficient's mean and standard deviation, or each expert's probability."""
        index = self.features or None
        if self.probabilities.size:
            return pd.DataFrame({"probability": self.probabilities}, index)
        return pd.DataFrame({"mean": self.mean, "sd": np.sqrt(self.covariance.diagonal())}, index)


@dataclass(frozen=True, eq=False)
class Parts:
    """Why each score is what it is: an entry for each, on its scale. They sum to it.

    prior: what a task with no rows would get from an ordinary row.
    history: what the task's own rows add, whatever the item.
    item: what the item adds for everyone.
    tastes: what this item adds for this task.
    features: what each adds, beside its usual value.
    """

    prior: Floats
    history: Floats
    item: Floats
    tastes: Floats
    features: dict[str, Floats]

    def columns(self) -> dict[str, Floats]:
        """Named as "part_prior" and "feature_price" are."""
        names = ("prior", "history", "item", "tastes")
        fixed = {f"part_{name}": getattr(self, name) for name in names}
        return fixed | {f"feature_{name}": values for name, values in self.features.items()}

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns())


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """An entry for each row. `log_density` and `loss` are empty for rows without labels.

    `unknown_features` are the call's named features and categories ("country=fr") that the model
    has never learned, and left out of a prediction: the first 32, in order of name.
    """

    mean: Floats
    sd: Floats
    log_density: Floats
    loss: Floats
    quantiles: dict[float, Floats]
    index: "pd.Index[Any] | None" = field(repr=False)
    unknown_features: list[str] = field(default_factory=list, kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """With the index of the pandas objects that were sent, if any."""
        columns = {name: getattr(self, name) for name in ("mean", "sd", "log_density", "loss")}
        columns |= {f"q{level}": values for level, values in self.quantiles.items()}
        return pd.DataFrame({k: v for k, v in columns.items() if v.size}, self.index)

    def __repr__(self) -> str:
        unknown = f"\nunknown_features: {self.unknown_features}" if self.unknown_features else ""
        return f"{self.to_frame()!r}{unknown}"


@dataclass(frozen=True, eq=False)
class PredictResult(Predictions):
    prior_version: int
    history: int
    posterior: Posterior | None
    parts: Parts | None = field(default=None, kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """With the parts of each mean, if they were asked for."""
        frame = super().to_frame()
        if self.parts is None:
            return frame
        return pd.concat([frame, self.parts.to_frame().set_axis(frame.index)], axis=1)


@dataclass(frozen=True, eq=False)
class ObserveResult(PredictResult):
    """If `duplicate`, the rows were learned but the reply was lost, and the rest is empty."""

    log_partition: float
    log_partition_error: float
    queries: Predictions | None
    duplicate: bool


@dataclass(frozen=True, eq=False)
class Ranking:
    """In the order to show them. `indices` are positions among the candidates.

    `propensities` are the probabilities of being in the list, and `slot_propensities` of being in
    that very place: log those. `seed` repeats the draw. `unknown_features` is as in `Predictions`.
    """

    indices: NDArray[np.int64]
    scores: Floats
    propensities: Floats
    prior_version: int
    index: "pd.Index[Any] | None" = field(repr=False)
    unknown_features: list[str] = field(default_factory=list, kw_only=True)
    slot_propensities: Floats = field(default_factory=lambda: np.zeros(0), kw_only=True)
    seed: int = field(default=0, kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """Indexed by the candidates' own index, if they had one, and otherwise by position."""
        columns = {
            "score": self.scores,
            "propensity": self.propensities,
            "slot_propensity": self.slot_propensities,
        }
        index = self.indices if self.index is None else self.index[self.indices]
        return pd.DataFrame({k: v for k, v in columns.items() if v.size}, index)


@dataclass(frozen=True, eq=False)
class Cache:
    weight: float
    a: Floats
    b: Floats
    c: float
    losses: Floats


@dataclass(frozen=True, eq=False)
class Task:
    rows: int
    posterior: Posterior
    cache: Cache
    log_partition: float
    log_partition_error: float
    prior_version: int


@dataclass(frozen=True)
class ForgetResult:
    """`rows_left_in_items` are the rows that the model had no record of, and that so stay in the
    items. It is None if the reply was lost.
    """

    forgotten: bool
    rows_left_in_items: int | None


def read_posterior(message: pb.Posterior) -> Posterior:
    return Posterior(
        list(message.features),
        vector(message.mean),
        square(message.covariance),
        vector(message.component_probabilities),
        vector(message.probabilities),
    )


def read_parts(messages: Sequence[pb.Parts]) -> Parts:
    names = sorted({name for message in messages for name in message.features})
    features = {name: np.zeros(len(messages)) for name in names}
    for row, message in enumerate(messages):
        for name, part in zip(message.features, message.feature_parts, strict=True):
            features[name][row] += part
    return Parts(
        vector([message.prior for message in messages]),
        vector([message.history for message in messages]),
        vector([message.item for message in messages]),
        vector([message.tastes for message in messages]),
        features,
    )


def by_level(quantiles: Floats, levels: Sequence[float]) -> dict[float, Floats]:
    return {level: quantiles[i :: len(levels)] for i, level in enumerate(levels)}


def read_predictions(
    message: pb.Predictions,
    levels: Sequence[float],
    index: "pd.Index[Any] | None",
    unknown_features: Sequence[str],
) -> Predictions:
    return Predictions(
        vector(message.mean),
        vector(message.sd),
        vector(message.log_density),
        vector(message.loss),
        by_level(vector(message.quantiles), levels),
        index,
        unknown_features=list(unknown_features),
    )


def read_predict(
    message: pb.PredictReply | pb.ObserveReply,
    levels: Sequence[float],
    index: "pd.Index[Any] | None",
    parts: Parts | None = None,
) -> PredictResult:
    return PredictResult(
        **vars(read_predictions(message.predictions, levels, index, message.unknown_features)),
        prior_version=message.prior_version,
        history=message.history,
        posterior=read_posterior(message.posterior) if message.HasField("posterior") else None,
        parts=parts,
    )


def read_observe(
    message: pb.ObserveReply,
    levels: Sequence[float],
    index: "pd.Index[Any] | None",
    queries: Predictions | None = None,
    duplicate: bool = False,
) -> ObserveResult:
    return ObserveResult(
        **vars(read_predict(message, levels, index)),
        log_partition=message.log_partition,
        log_partition_error=message.log_partition_error,
        queries=queries,
        duplicate=duplicate,
    )


def read_task(message: pb.GetTaskReply) -> Task:
    cache = message.cache
    return Task(
        message.rows,
        read_posterior(message.posterior),
        Cache(cache.weight, square(cache.a), vector(cache.b), cache.c, vector(cache.losses)),
        message.log_partition,
        message.log_partition_error,
        message.prior_version,
    )
