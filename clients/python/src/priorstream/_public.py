"""The names that `priorstream` exports."""

from priorstream._blocking import Client
from priorstream._engine import Engine
from priorstream._errors import (
    AbortedError,
    AlreadyExistsError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
    UnknownError,
)
from priorstream._evaluation import Estimate, Evaluation, evaluate
from priorstream._item_results import Catalogue, Recommendations, SimilarItems
from priorstream._local import LocalServer, local
from priorstream._priors import Candidate, HyperPosterior, Prior, SharedGroup
from priorstream._replay import Replay, replay
from priorstream._results import (
    Cache,
    ForgetResult,
    ObserveResult,
    Parts,
    Posterior,
    Predictions,
    PredictResult,
    Ranking,
    Task,
)
from priorstream._rows import Rows
from priorstream._verbs import AsyncClient

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "AsyncClient",
    "Cache",
    "CancelledError",
    "Candidate",
    "Catalogue",
    "Client",
    "DataLossError",
    "DeadlineExceededError",
    "Engine",
    "Error",
    "Estimate",
    "Evaluation",
    "FailedPreconditionError",
    "ForgetResult",
    "HyperPosterior",
    "InternalError",
    "InvalidArgumentError",
    "LocalServer",
    "NotFoundError",
    "ObserveResult",
    "OutOfRangeError",
    "Parts",
    "PermissionDeniedError",
    "Posterior",
    "PredictResult",
    "Predictions",
    "Prior",
    "Ranking",
    "Recommendations",
    "Replay",
    "ResourceExhaustedError",
    "Rows",
    "SharedGroup",
    "SimilarItems",
    "Task",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
    "evaluate",
    "local",
    "replay",
]
