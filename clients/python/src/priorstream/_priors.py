"""Priors as arrays. model.proto documents each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from google.protobuf import json_format
from numpy.typing import ArrayLike

from priorstream._columns import Floats, floats
from priorstream._errors import InvalidArgumentError
from priorstream._results import square, vector
from priorstream.v1 import model_pb2, service_pb2


def _empty() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Prior:
    """A mixture of K Gaussians over d coefficients, or the experts' `probabilities`.

    `weights` has shape (K,), `means` (K, d) and `covariances` (K, d, d).
    """

    features: Sequence[str] = ()
    weights: Floats = field(default_factory=_empty)
    means: Floats = field(default_factory=_empty)
    covariances: Floats = field(default_factory=_empty)
    noise_variance: float = 0.0
    probabilities: Floats = field(default_factory=_empty)

    @staticmethod
    def gaussian(
        mean: ArrayLike,
        covariance: ArrayLike,
        noise_variance: float = 0.0,
        features: Sequence[str] = (),
    ) -> "Prior":
        """The intercept comes first, unless `features` names the coefficients."""
        means = floats("mean", mean, 1)[np.newaxis]
        covariances = floats("covariance", covariance, 2)[np.newaxis]
        return Prior(features, np.ones(1), means, covariances, noise_variance)

    def to_frame(self) -> pd.DataFrame:
        """Each coefficient's mean and spread between tasks, or each expert's probability."""
        index = list(self.features) or None
        if self.probabilities.size:
            return pd.DataFrame({"probability": self.probabilities}, index)
        mean = self.weights @ self.means
        within = self.covariances.diagonal(axis1=1, axis2=2)
        variance = self.weights @ (within + (self.means - mean) ** 2)
        return pd.DataFrame({"mean": mean, "sd": np.sqrt(variance)}, index)


# A mapping is a prior's JSON, as `priorstream inspect --json` prints it.
PriorLike: TypeAlias = Prior | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    weight: float
    log_evidence: float
    prior: Prior
    mean_covariances: Floats
    inclusion: Floats
    parameters: dict[str, float]


@dataclass(frozen=True)
class SharedGroup:
    """The effects of one shared column's values, or of a pair's. `gain` is in nats a row."""

    columns: tuple[str, ...]
    with_item: bool
    gain: float
    variance: float
    values: int
    dormant: bool


@dataclass(frozen=True, eq=False)
class HyperPosterior:
    """`prior` is the leading candidate's. In `shared`, those that gain most come first."""

    prior: Prior
    candidates: list[Candidate]
    prior_version: int
    frozen: bool
    theorem_applies: bool
    theorem_obstacles: list[str]
    shared: list[SharedGroup] = field(default_factory=list, kw_only=True)


def write_prior(prior: PriorLike) -> model_pb2.Prior:
    if not isinstance(prior, Prior):
        try:
            return json_format.ParseDict(dict(prior), model_pb2.Prior())
        except json_format.ParseError as cause:
            raise InvalidArgumentError(f"not a prior: {cause}") from cause
    if not len(prior.weights) == len(prior.means) == len(prior.covariances):
        raise InvalidArgumentError(
            f"the prior has {len(prior.weights)} weights, {len(prior.means)} means and "
            f"{len(prior.covariances)} covariances; give one of each for every component"
        )
    components = zip(prior.weights, prior.means, prior.covariances, strict=True)
    return model_pb2.Prior(
        features=prior.features,
        components=[
            model_pb2.Prior.Component(weight=weight, mean=mean, covariance=np.ravel(covariance))
            for weight, mean, covariance in components
        ],
        noise_variance=prior.noise_variance,
        probabilities=prior.probabilities,
    )


def read_prior(message: model_pb2.Prior) -> Prior:
    return Prior(
        list(message.features),
        np.array([component.weight for component in message.components]),
        np.array([vector(component.mean) for component in message.components]),
        np.array([square(component.covariance) for component in message.components]),
        message.noise_variance,
        vector(message.probabilities),
    )


def read_candidate(message: model_pb2.Candidate) -> Candidate:
    prior = read_prior(message.prior)
    spread = vector(message.mean_covariance)
    return Candidate(
        message.name,
        message.weight,
        message.log_evidence,
        prior,
        spread.reshape(-1, *prior.covariances.shape[1:]) if spread.size else spread,
        vector(message.inclusion),
        dict(message.parameters),
    )


def read_hyper_posterior(message: service_pb2.GetPriorReply) -> HyperPosterior:
    return HyperPosterior(
        read_prior(message.prior),
        [read_candidate(candidate) for candidate in message.candidates],
        message.prior_version,
        message.frozen,
        message.theorem_applies,
        list(message.theorem_obstacles),
        shared=[
            SharedGroup(tuple(g.columns), g.with_item, g.gain, g.variance, g.values, g.dormant)
            for g in message.shared
        ],
    )
