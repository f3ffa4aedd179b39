from priorstream.v1 import model_pb2 as _model_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BackupReply(_message.Message):
    __slots__ = ["bytes"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    def __init__(self, bytes: _Optional[int] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = ["directory"]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    directory: str
    def __init__(self, directory: _Optional[str] = ...) -> None: ...

class Cache(_message.Message):
    __slots__ = ["a", "b", "c", "losses", "weight"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    a: _containers.RepeatedScalarFieldContainer[float]
    b: _containers.RepeatedScalarFieldContainer[float]
    c: float
    losses: _containers.RepeatedScalarFieldContainer[float]
    weight: float
    def __init__(self, weight: _Optional[float] = ..., a: _Optional[_Iterable[float]] = ..., b: _Optional[_Iterable[float]] = ..., c: _Optional[float] = ..., losses: _Optional[_Iterable[float]] = ...) -> None: ...

class CreateModelReply(_message.Message):
    __slots__ = ["created", "options"]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    created: bool
    options: _model_pb2.ModelOptions
    def __init__(self, options: _Optional[_Union[_model_pb2.ModelOptions, _Mapping]] = ..., created: bool = ...) -> None: ...

class CreateModelRequest(_message.Message):
    __slots__ = ["model", "options"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    model: str
    options: _model_pb2.ModelOptions
    def __init__(self, model: _Optional[str] = ..., options: _Optional[_Union[_model_pb2.ModelOptions, _Mapping]] = ...) -> None: ...

class DeleteModelReply(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class DeleteModelRequest(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class ForgetTaskReply(_message.Message):
    __slots__ = ["forgotten", "rows_left_in_items"]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    ROWS_LEFT_IN_ITEMS_FIELD_NUMBER: _ClassVar[int]
    forgotten: bool
    rows_left_in_items: int
    def __init__(self, forgotten: bool = ..., rows_left_in_items: _Optional[int] = ...) -> None: ...

class ForgetTaskRequest(_message.Message):
    __slots__ = ["model", "purge", "task"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PURGE_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    model: str
    purge: bool
    task: str
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., purge: bool = ...) -> None: ...

class GetPriorReply(_message.Message):
    __slots__ = ["candidates", "frozen", "prior", "prior_version", "shared", "theorem_applies", "theorem_obstacles"]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    THEOREM_APPLIES_FIELD_NUMBER: _ClassVar[int]
    THEOREM_OBSTACLES_FIELD_NUMBER: _ClassVar[int]
    candidates: _containers.RepeatedCompositeFieldContainer[_model_pb2.Candidate]
    frozen: bool
    prior: _model_pb2.Prior
    prior_version: int
    shared: _containers.RepeatedCompositeFieldContainer[_model_pb2.SharedGroup]
    theorem_applies: bool
    theorem_obstacles: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, prior: _Optional[_Union[_model_pb2.Prior, _Mapping]] = ..., candidates: _Optional[_Iterable[_Union[_model_pb2.Candidate, _Mapping]]] = ..., prior_version: _Optional[int] = ..., frozen: bool = ..., theorem_applies: bool = ..., theorem_obstacles: _Optional[_Iterable[str]] = ..., shared: _Optional[_Iterable[_Union[_model_pb2.SharedGroup, _Mapping]]] = ...) -> None: ...

class GetPriorRequest(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class GetTaskReply(_message.Message):
    __slots__ = ["cache", "log_partition", "log_partition_error", "posterior", "prior_version", "rows"]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    LOG_PARTITION_ERROR_FIELD_NUMBER: _ClassVar[int]
    LOG_PARTITION_FIELD_NUMBER: _ClassVar[int]
    POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    cache: Cache
    log_partition: float
    log_partition_error: float
    posterior: Posterior
    prior_version: int
    rows: int
    def __init__(self, rows: _Optional[int] = ..., posterior: _Optional[_Union[Posterior, _Mapping]] = ..., cache: _Optional[_Union[Cache, _Mapping]] = ..., log_partition: _Optional[float] = ..., log_partition_error: _Optional[float] = ..., prior_version: _Optional[int] = ...) -> None: ...

class GetTaskRequest(_message.Message):
    __slots__ = ["model", "task"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    model: str
    task: str
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ...) -> None: ...

class ListItemsReply(_message.Message):
    __slots__ = ["items", "next"]
    class Item(_message.Message):
        __slots__ = ["effect", "effect_sd", "embedding", "features", "item", "retired", "rows"]
        EFFECT_FIELD_NUMBER: _ClassVar[int]
        EFFECT_SD_FIELD_NUMBER: _ClassVar[int]
        EMBEDDING_FIELD_NUMBER: _ClassVar[int]
        FEATURES_FIELD_NUMBER: _ClassVar[int]
        ITEM_FIELD_NUMBER: _ClassVar[int]
        RETIRED_FIELD_NUMBER: _ClassVar[int]
        ROWS_FIELD_NUMBER: _ClassVar[int]
        effect: float
        effect_sd: float
        embedding: _containers.RepeatedScalarFieldContainer[float]
        features: NamedFeatures
        item: str
        retired: bool
        rows: int
        def __init__(self, item: _Optional[str] = ..., rows: _Optional[int] = ..., effect: _Optional[float] = ..., effect_sd: _Optional[float] = ..., retired: bool = ..., features: _Optional[_Union[NamedFeatures, _Mapping]] = ..., embedding: _Optional[_Iterable[float]] = ...) -> None: ...
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ListItemsReply.Item]
    next: int
    def __init__(self, items: _Optional[_Iterable[_Union[ListItemsReply.Item, _Mapping]]] = ..., next: _Optional[int] = ...) -> None: ...

class ListItemsRequest(_message.Message):
    __slots__ = ["items", "limit", "model", "start", "want_embeddings"]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    WANT_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedScalarFieldContainer[str]
    limit: int
    model: str
    start: int
    want_embeddings: bool
    def __init__(self, model: _Optional[str] = ..., items: _Optional[_Iterable[str]] = ..., start: _Optional[int] = ..., limit: _Optional[int] = ..., want_embeddings: bool = ...) -> None: ...

class ListModelsReply(_message.Message):
    __slots__ = ["models"]
    class Model(_message.Message):
        __slots__ = ["name", "options"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        name: str
        options: _model_pb2.ModelOptions
        def __init__(self, name: _Optional[str] = ..., options: _Optional[_Union[_model_pb2.ModelOptions, _Mapping]] = ...) -> None: ...
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ListModelsReply.Model]
    def __init__(self, models: _Optional[_Iterable[_Union[ListModelsReply.Model, _Mapping]]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class NamedFeatures(_message.Message):
    __slots__ = ["categories", "lists", "numbers"]
    class CategoriesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class List(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...
    class ListsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: NamedFeatures.List
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[NamedFeatures.List, _Mapping]] = ...) -> None: ...
    class NumbersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    LISTS_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    categories: _containers.ScalarMap[str, str]
    lists: _containers.MessageMap[str, NamedFeatures.List]
    numbers: _containers.ScalarMap[str, float]
    def __init__(self, numbers: _Optional[_Mapping[str, float]] = ..., categories: _Optional[_Mapping[str, str]] = ..., lists: _Optional[_Mapping[str, NamedFeatures.List]] = ...) -> None: ...

class ObserveReply(_message.Message):
    __slots__ = ["history", "log_partition", "log_partition_error", "posterior", "predictions", "prior_version", "queries", "unknown_features"]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    LOG_PARTITION_ERROR_FIELD_NUMBER: _ClassVar[int]
    LOG_PARTITION_FIELD_NUMBER: _ClassVar[int]
    POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FEATURES_FIELD_NUMBER: _ClassVar[int]
    history: int
    log_partition: float
    log_partition_error: float
    posterior: Posterior
    predictions: Predictions
    prior_version: int
    queries: Predictions
    unknown_features: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, predictions: _Optional[_Union[Predictions, _Mapping]] = ..., log_partition: _Optional[float] = ..., log_partition_error: _Optional[float] = ..., prior_version: _Optional[int] = ..., history: _Optional[int] = ..., posterior: _Optional[_Union[Posterior, _Mapping]] = ..., queries: _Optional[_Union[Predictions, _Mapping]] = ..., unknown_features: _Optional[_Iterable[str]] = ...) -> None: ...

class ObserveRequest(_message.Message):
    __slots__ = ["attributes", "model", "quantiles", "queries", "rows", "task", "want_posterior"]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    WANT_POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    attributes: NamedFeatures
    model: str
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    queries: Rows
    rows: Rows
    task: str
    want_posterior: bool
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., attributes: _Optional[_Union[NamedFeatures, _Mapping]] = ..., quantiles: _Optional[_Iterable[float]] = ..., want_posterior: bool = ..., queries: _Optional[_Union[Rows, _Mapping]] = ...) -> None: ...

class Owner(_message.Message):
    __slots__ = ["address", "moving", "partition"]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    MOVING_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    address: str
    moving: bool
    partition: int
    def __init__(self, partition: _Optional[int] = ..., address: _Optional[str] = ..., moving: bool = ...) -> None: ...

class Parts(_message.Message):
    __slots__ = ["feature_parts", "features", "history", "item", "prior", "tastes"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_PARTS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    TASTES_FIELD_NUMBER: _ClassVar[int]
    feature_parts: _containers.RepeatedScalarFieldContainer[float]
    features: _containers.RepeatedScalarFieldContainer[str]
    history: float
    item: float
    prior: float
    tastes: float
    def __init__(self, prior: _Optional[float] = ..., history: _Optional[float] = ..., item: _Optional[float] = ..., tastes: _Optional[float] = ..., features: _Optional[_Iterable[str]] = ..., feature_parts: _Optional[_Iterable[float]] = ...) -> None: ...

class Posterior(_message.Message):
    __slots__ = ["component_probabilities", "covariance", "features", "mean", "probabilities"]
    COMPONENT_PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    component_probabilities: _containers.RepeatedScalarFieldContainer[float]
    covariance: _containers.RepeatedScalarFieldContainer[float]
    features: _containers.RepeatedScalarFieldContainer[str]
    mean: _containers.RepeatedScalarFieldContainer[float]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, features: _Optional[_Iterable[str]] = ..., mean: _Optional[_Iterable[float]] = ..., covariance: _Optional[_Iterable[float]] = ..., component_probabilities: _Optional[_Iterable[float]] = ..., probabilities: _Optional[_Iterable[float]] = ...) -> None: ...

class PredictReply(_message.Message):
    __slots__ = ["history", "parts", "posterior", "predictions", "prior_version", "unknown_features"]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FEATURES_FIELD_NUMBER: _ClassVar[int]
    history: int
    parts: _containers.RepeatedCompositeFieldContainer[Parts]
    posterior: Posterior
    predictions: Predictions
    prior_version: int
    unknown_features: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, predictions: _Optional[_Union[Predictions, _Mapping]] = ..., prior_version: _Optional[int] = ..., history: _Optional[int] = ..., posterior: _Optional[_Union[Posterior, _Mapping]] = ..., unknown_features: _Optional[_Iterable[str]] = ..., parts: _Optional[_Iterable[_Union[Parts, _Mapping]]] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ["attributes", "context", "model", "quantiles", "rows", "task", "want_parts", "want_posterior"]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    WANT_PARTS_FIELD_NUMBER: _ClassVar[int]
    WANT_POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    attributes: NamedFeatures
    context: Rows
    model: str
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    rows: Rows
    task: str
    want_parts: bool
    want_posterior: bool
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., attributes: _Optional[_Union[NamedFeatures, _Mapping]] = ..., quantiles: _Optional[_Iterable[float]] = ..., context: _Optional[_Union[Rows, _Mapping]] = ..., want_posterior: bool = ..., want_parts: bool = ...) -> None: ...

class Predictions(_message.Message):
    __slots__ = ["log_density", "loss", "mean", "quantiles", "sd"]
    LOG_DENSITY_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    SD_FIELD_NUMBER: _ClassVar[int]
    log_density: _containers.RepeatedScalarFieldContainer[float]
    loss: _containers.RepeatedScalarFieldContainer[float]
    mean: _containers.RepeatedScalarFieldContainer[float]
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    sd: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, mean: _Optional[_Iterable[float]] = ..., sd: _Optional[_Iterable[float]] = ..., log_density: _Optional[_Iterable[float]] = ..., loss: _Optional[_Iterable[float]] = ..., quantiles: _Optional[_Iterable[float]] = ...) -> None: ...

class RankReply(_message.Message):
    __slots__ = ["indices", "prior_version", "propensities", "scores", "seed", "slot_propensities", "unknown_features", "warning"]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SLOT_PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FEATURES_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    indices: _containers.RepeatedScalarFieldContainer[int]
    prior_version: int
    propensities: _containers.RepeatedScalarFieldContainer[float]
    scores: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    slot_propensities: _containers.RepeatedScalarFieldContainer[float]
    unknown_features: _containers.RepeatedScalarFieldContainer[str]
    warning: str
    def __init__(self, indices: _Optional[_Iterable[int]] = ..., scores: _Optional[_Iterable[float]] = ..., propensities: _Optional[_Iterable[float]] = ..., prior_version: _Optional[int] = ..., unknown_features: _Optional[_Iterable[str]] = ..., warning: _Optional[str] = ..., seed: _Optional[int] = ..., slot_propensities: _Optional[_Iterable[float]] = ...) -> None: ...

class RankRequest(_message.Message):
    __slots__ = ["attributes", "candidates", "context", "exploration", "fresh", "k", "level", "model", "policy", "seed", "task", "want_propensities"]
    class Policy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    EXPLORATION_FIELD_NUMBER: _ClassVar[int]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    POLICY_MEAN: RankRequest.Policy
    POLICY_THOMPSON: RankRequest.Policy
    POLICY_UPPER_BOUND: RankRequest.Policy
    SEED_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    WANT_PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    attributes: NamedFeatures
    candidates: Rows
    context: Rows
    exploration: float
    fresh: bool
    k: int
    level: float
    model: str
    policy: RankRequest.Policy
    seed: int
    task: str
    want_propensities: bool
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., candidates: _Optional[_Union[Rows, _Mapping]] = ..., attributes: _Optional[_Union[NamedFeatures, _Mapping]] = ..., context: _Optional[_Union[Rows, _Mapping]] = ..., k: _Optional[int] = ..., policy: _Optional[_Union[RankRequest.Policy, str]] = ..., level: _Optional[float] = ..., seed: _Optional[int] = ..., want_propensities: bool = ..., fresh: bool = ..., exploration: _Optional[float] = ...) -> None: ...

class RecommendReply(_message.Message):
    __slots__ = ["history", "items", "parts", "prior_version", "propensities", "scores", "seed", "slot_propensities", "unknown_features", "unknown_items"]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SLOT_PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FEATURES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_ITEMS_FIELD_NUMBER: _ClassVar[int]
    history: int
    items: _containers.RepeatedScalarFieldContainer[str]
    parts: _containers.RepeatedCompositeFieldContainer[Parts]
    prior_version: int
    propensities: _containers.RepeatedScalarFieldContainer[float]
    scores: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    slot_propensities: _containers.RepeatedScalarFieldContainer[float]
    unknown_features: _containers.RepeatedScalarFieldContainer[str]
    unknown_items: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, items: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., propensities: _Optional[_Iterable[float]] = ..., parts: _Optional[_Iterable[_Union[Parts, _Mapping]]] = ..., prior_version: _Optional[int] = ..., history: _Optional[int] = ..., unknown_features: _Optional[_Iterable[str]] = ..., unknown_items: _Optional[_Iterable[str]] = ..., seed: _Optional[int] = ..., slot_propensities: _Optional[_Iterable[float]] = ...) -> None: ...

class RecommendRequest(_message.Message):
    __slots__ = ["allow", "attributes", "context", "exclude", "exploration", "features", "fresh", "include_had", "k", "level", "model", "policy", "seed", "task", "time", "want_parts", "want_propensities"]
    class Allowed(_message.Message):
        __slots__ = ["items"]
        ITEMS_FIELD_NUMBER: _ClassVar[int]
        items: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, items: _Optional[_Iterable[str]] = ...) -> None: ...
    ALLOW_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    EXPLORATION_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_HAD_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    WANT_PARTS_FIELD_NUMBER: _ClassVar[int]
    WANT_PROPENSITIES_FIELD_NUMBER: _ClassVar[int]
    allow: RecommendRequest.Allowed
    attributes: NamedFeatures
    context: Rows
    exclude: _containers.RepeatedScalarFieldContainer[str]
    exploration: float
    features: NamedFeatures
    fresh: bool
    include_had: bool
    k: int
    level: float
    model: str
    policy: RankRequest.Policy
    seed: int
    task: str
    time: int
    want_parts: bool
    want_propensities: bool
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., k: _Optional[int] = ..., include_had: bool = ..., allow: _Optional[_Union[RecommendRequest.Allowed, _Mapping]] = ..., exclude: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[Rows, _Mapping]] = ..., attributes: _Optional[_Union[NamedFeatures, _Mapping]] = ..., features: _Optional[_Union[NamedFeatures, _Mapping]] = ..., time: _Optional[int] = ..., policy: _Optional[_Union[RankRequest.Policy, str]] = ..., level: _Optional[float] = ..., seed: _Optional[int] = ..., want_propensities: bool = ..., want_parts: bool = ..., fresh: bool = ..., exploration: _Optional[float] = ...) -> None: ...

class RefitReply(_message.Message):
    __slots__ = ["log_likelihood", "prior_version", "tasks"]
    LOG_LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    log_likelihood: float
    prior_version: int
    tasks: int
    def __init__(self, prior_version: _Optional[int] = ..., log_likelihood: _Optional[float] = ..., tasks: _Optional[int] = ...) -> None: ...

class RefitRequest(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ["backup", "code", "create_model", "delete_model", "duplicate", "forget_task", "get_prior", "get_task", "id", "list_items", "list_models", "message", "observe", "owner", "predict", "rank", "recommend", "refit", "retract", "set_prior", "similar_items", "stale_seconds", "stats", "update_items", "update_model"]
    BACKUP_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    CREATE_MODEL_FIELD_NUMBER: _ClassVar[int]
    DELETE_MODEL_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    FORGET_TASK_FIELD_NUMBER: _ClassVar[int]
    GET_PRIOR_FIELD_NUMBER: _ClassVar[int]
    GET_TASK_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LIST_ITEMS_FIELD_NUMBER: _ClassVar[int]
    LIST_MODELS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OBSERVE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    RECOMMEND_FIELD_NUMBER: _ClassVar[int]
    REFIT_FIELD_NUMBER: _ClassVar[int]
    RETRACT_FIELD_NUMBER: _ClassVar[int]
    SET_PRIOR_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_ITEMS_FIELD_NUMBER: _ClassVar[int]
    STALE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_MODEL_FIELD_NUMBER: _ClassVar[int]
    backup: BackupReply
    code: int
    create_model: CreateModelReply
    delete_model: DeleteModelReply
    duplicate: bool
    forget_task: ForgetTaskReply
    get_prior: GetPriorReply
    get_task: GetTaskReply
    id: int
    list_items: ListItemsReply
    list_models: ListModelsReply
    message: str
    observe: ObserveReply
    owner: Owner
    predict: PredictReply
    rank: RankReply
    recommend: RecommendReply
    refit: RefitReply
    retract: RetractReply
    set_prior: SetPriorReply
    similar_items: SimilarItemsReply
    stale_seconds: float
    stats: StatsReply
    update_items: UpdateItemsReply
    update_model: UpdateModelReply
    def __init__(self, id: _Optional[int] = ..., code: _Optional[int] = ..., message: _Optional[str] = ..., duplicate: bool = ..., owner: _Optional[_Union[Owner, _Mapping]] = ..., stale_seconds: _Optional[float] = ..., create_model: _Optional[_Union[CreateModelReply, _Mapping]] = ..., list_models: _Optional[_Union[ListModelsReply, _Mapping]] = ..., delete_model: _Optional[_Union[DeleteModelReply, _Mapping]] = ..., observe: _Optional[_Union[ObserveReply, _Mapping]] = ..., predict: _Optional[_Union[PredictReply, _Mapping]] = ..., rank: _Optional[_Union[RankReply, _Mapping]] = ..., get_task: _Optional[_Union[GetTaskReply, _Mapping]] = ..., forget_task: _Optional[_Union[ForgetTaskReply, _Mapping]] = ..., get_prior: _Optional[_Union[GetPriorReply, _Mapping]] = ..., set_prior: _Optional[_Union[SetPriorReply, _Mapping]] = ..., refit: _Optional[_Union[RefitReply, _Mapping]] = ..., stats: _Optional[_Union[StatsReply, _Mapping]] = ..., backup: _Optional[_Union[BackupReply, _Mapping]] = ..., retract: _Optional[_Union[RetractReply, _Mapping]] = ..., recommend: _Optional[_Union[RecommendReply, _Mapping]] = ..., update_items: _Optional[_Union[UpdateItemsReply, _Mapping]] = ..., list_items: _Optional[_Union[ListItemsReply, _Mapping]] = ..., similar_items: _Optional[_Union[SimilarItemsReply, _Mapping]] = ..., update_model: _Optional[_Union[UpdateModelReply, _Mapping]] = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ["backup", "bookmark", "create_model", "delete_model", "forget_task", "get_prior", "get_task", "id", "list_items", "list_models", "observe", "predict", "producer", "rank", "recommend", "refit", "retract", "sequence", "set_prior", "similar_items", "stats", "token", "update_items", "update_model"]
    BACKUP_FIELD_NUMBER: _ClassVar[int]
    BOOKMARK_FIELD_NUMBER: _ClassVar[int]
    CREATE_MODEL_FIELD_NUMBER: _ClassVar[int]
    DELETE_MODEL_FIELD_NUMBER: _ClassVar[int]
    FORGET_TASK_FIELD_NUMBER: _ClassVar[int]
    GET_PRIOR_FIELD_NUMBER: _ClassVar[int]
    GET_TASK_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LIST_ITEMS_FIELD_NUMBER: _ClassVar[int]
    LIST_MODELS_FIELD_NUMBER: _ClassVar[int]
    OBSERVE_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    RECOMMEND_FIELD_NUMBER: _ClassVar[int]
    REFIT_FIELD_NUMBER: _ClassVar[int]
    RETRACT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SET_PRIOR_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_ITEMS_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    UPDATE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_MODEL_FIELD_NUMBER: _ClassVar[int]
    backup: BackupRequest
    bookmark: bytes
    create_model: CreateModelRequest
    delete_model: DeleteModelRequest
    forget_task: ForgetTaskRequest
    get_prior: GetPriorRequest
    get_task: GetTaskRequest
    id: int
    list_items: ListItemsRequest
    list_models: ListModelsRequest
    observe: ObserveRequest
    predict: PredictRequest
    producer: str
    rank: RankRequest
    recommend: RecommendRequest
    refit: RefitRequest
    retract: RetractRequest
    sequence: int
    set_prior: SetPriorRequest
    similar_items: SimilarItemsRequest
    stats: StatsRequest
    token: str
    update_items: UpdateItemsRequest
    update_model: UpdateModelRequest
    def __init__(self, id: _Optional[int] = ..., producer: _Optional[str] = ..., sequence: _Optional[int] = ..., token: _Optional[str] = ..., bookmark: _Optional[bytes] = ..., create_model: _Optional[_Union[CreateModelRequest, _Mapping]] = ..., list_models: _Optional[_Union[ListModelsRequest, _Mapping]] = ..., delete_model: _Optional[_Union[DeleteModelRequest, _Mapping]] = ..., observe: _Optional[_Union[ObserveRequest, _Mapping]] = ..., predict: _Optional[_Union[PredictRequest, _Mapping]] = ..., rank: _Optional[_Union[RankRequest, _Mapping]] = ..., get_task: _Optional[_Union[GetTaskRequest, _Mapping]] = ..., forget_task: _Optional[_Union[ForgetTaskRequest, _Mapping]] = ..., get_prior: _Optional[_Union[GetPriorRequest, _Mapping]] = ..., set_prior: _Optional[_Union[SetPriorRequest, _Mapping]] = ..., refit: _Optional[_Union[RefitRequest, _Mapping]] = ..., stats: _Optional[_Union[StatsRequest, _Mapping]] = ..., backup: _Optional[_Union[BackupRequest, _Mapping]] = ..., retract: _Optional[_Union[RetractRequest, _Mapping]] = ..., recommend: _Optional[_Union[RecommendRequest, _Mapping]] = ..., update_items: _Optional[_Union[UpdateItemsRequest, _Mapping]] = ..., list_items: _Optional[_Union[ListItemsRequest, _Mapping]] = ..., similar_items: _Optional[_Union[SimilarItemsRequest, _Mapping]] = ..., update_model: _Optional[_Union[UpdateModelRequest, _Mapping]] = ...) -> None: ...

class RetractReply(_message.Message):
    __slots__ = ["history"]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    history: int
    def __init__(self, history: _Optional[int] = ...) -> None: ...

class RetractRequest(_message.Message):
    __slots__ = ["model", "rows", "task"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    model: str
    rows: Rows
    task: str
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ["count", "features", "items", "labels", "losses", "named", "offsets", "shared", "times", "weights"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    NAMED_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    count: int
    features: _containers.RepeatedScalarFieldContainer[float]
    items: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.RepeatedScalarFieldContainer[float]
    losses: _containers.RepeatedScalarFieldContainer[float]
    named: _containers.RepeatedCompositeFieldContainer[NamedFeatures]
    offsets: _containers.RepeatedScalarFieldContainer[float]
    shared: _containers.RepeatedScalarFieldContainer[str]
    times: _containers.RepeatedScalarFieldContainer[int]
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, count: _Optional[int] = ..., features: _Optional[_Iterable[float]] = ..., labels: _Optional[_Iterable[float]] = ..., weights: _Optional[_Iterable[float]] = ..., offsets: _Optional[_Iterable[float]] = ..., named: _Optional[_Iterable[_Union[NamedFeatures, _Mapping]]] = ..., items: _Optional[_Iterable[str]] = ..., times: _Optional[_Iterable[int]] = ..., losses: _Optional[_Iterable[float]] = ..., shared: _Optional[_Iterable[str]] = ...) -> None: ...

class SetPriorReply(_message.Message):
    __slots__ = ["prior_version"]
    PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    prior_version: int
    def __init__(self, prior_version: _Optional[int] = ...) -> None: ...

class SetPriorRequest(_message.Message):
    __slots__ = ["mode", "model", "prior"]
    class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODE_ADD: SetPriorRequest.Mode
    MODE_FIELD_NUMBER: _ClassVar[int]
    MODE_FREEZE: SetPriorRequest.Mode
    MODE_START: SetPriorRequest.Mode
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    mode: SetPriorRequest.Mode
    model: str
    prior: _model_pb2.Prior
    def __init__(self, model: _Optional[str] = ..., prior: _Optional[_Union[_model_pb2.Prior, _Mapping]] = ..., mode: _Optional[_Union[SetPriorRequest.Mode, str]] = ...) -> None: ...

class SimilarItemsReply(_message.Message):
    __slots__ = ["items", "scores"]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, items: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ...) -> None: ...

class SimilarItemsRequest(_message.Message):
    __slots__ = ["item", "k", "model"]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    item: str
    k: int
    model: str
    def __init__(self, model: _Optional[str] = ..., item: _Optional[str] = ..., k: _Optional[int] = ...) -> None: ...

class StatsReply(_message.Message):
    __slots__ = ["memory_bytes", "models", "partitions", "write_failure"]
    class Model(_message.Message):
        __slots__ = ["first_wild_rows", "name", "prior_version", "producers", "progressive_log_density", "progressive_loss", "retracted_rows", "rows", "shared", "sums", "tasks", "tasks_in_memory", "wild_rows"]
        FIRST_WILD_ROWS_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        PRIOR_VERSION_FIELD_NUMBER: _ClassVar[int]
        PRODUCERS_FIELD_NUMBER: _ClassVar[int]
        PROGRESSIVE_LOG_DENSITY_FIELD_NUMBER: _ClassVar[int]
        PROGRESSIVE_LOSS_FIELD_NUMBER: _ClassVar[int]
        RETRACTED_ROWS_FIELD_NUMBER: _ClassVar[int]
        ROWS_FIELD_NUMBER: _ClassVar[int]
        SHARED_FIELD_NUMBER: _ClassVar[int]
        SUMS_FIELD_NUMBER: _ClassVar[int]
        TASKS_FIELD_NUMBER: _ClassVar[int]
        TASKS_IN_MEMORY_FIELD_NUMBER: _ClassVar[int]
        WILD_ROWS_FIELD_NUMBER: _ClassVar[int]
        first_wild_rows: _containers.RepeatedCompositeFieldContainer[StatsReply.WildRow]
        name: str
        prior_version: int
        producers: _containers.RepeatedCompositeFieldContainer[StatsReply.Producer]
        progressive_log_density: float
        progressive_loss: float
        retracted_rows: int
        rows: int
        shared: StatsReply.Shared
        sums: StatsReply.Sums
        tasks: int
        tasks_in_memory: int
        wild_rows: int
        def __init__(self, name: _Optional[str] = ..., rows: _Optional[int] = ..., tasks: _Optional[int] = ..., prior_version: _Optional[int] = ..., progressive_loss: _Optional[float] = ..., progressive_log_density: _Optional[float] = ..., producers: _Optional[_Iterable[_Union[StatsReply.Producer, _Mapping]]] = ..., tasks_in_memory: _Optional[int] = ..., wild_rows: _Optional[int] = ..., retracted_rows: _Optional[int] = ..., first_wild_rows: _Optional[_Iterable[_Union[StatsReply.WildRow, _Mapping]]] = ..., shared: _Optional[_Union[StatsReply.Shared, _Mapping]] = ..., sums: _Optional[_Union[StatsReply.Sums, _Mapping]] = ...) -> None: ...
    class Partition(_message.Message):
        __slots__ = ["lag", "partition", "restoring", "stale_seconds", "standby", "topic"]
        LAG_FIELD_NUMBER: _ClassVar[int]
        PARTITION_FIELD_NUMBER: _ClassVar[int]
        RESTORING_FIELD_NUMBER: _ClassVar[int]
        STALE_SECONDS_FIELD_NUMBER: _ClassVar[int]
        STANDBY_FIELD_NUMBER: _ClassVar[int]
        TOPIC_FIELD_NUMBER: _ClassVar[int]
        lag: int
        partition: int
        restoring: bool
        stale_seconds: float
        standby: bool
        topic: str
        def __init__(self, topic: _Optional[str] = ..., partition: _Optional[int] = ..., lag: _Optional[int] = ..., restoring: bool = ..., standby: bool = ..., stale_seconds: _Optional[float] = ...) -> None: ...
    class Producer(_message.Message):
        __slots__ = ["bookmark", "name", "sequence"]
        BOOKMARK_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SEQUENCE_FIELD_NUMBER: _ClassVar[int]
        bookmark: bytes
        name: str
        sequence: int
        def __init__(self, name: _Optional[str] = ..., sequence: _Optional[int] = ..., bookmark: _Optional[bytes] = ...) -> None: ...
    class Shared(_message.Message):
        __slots__ = ["budget_bytes", "bytes", "evicted_values", "values"]
        BUDGET_BYTES_FIELD_NUMBER: _ClassVar[int]
        BYTES_FIELD_NUMBER: _ClassVar[int]
        EVICTED_VALUES_FIELD_NUMBER: _ClassVar[int]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        budget_bytes: int
        bytes: int
        evicted_values: int
        values: int
        def __init__(self, values: _Optional[int] = ..., bytes: _Optional[int] = ..., budget_bytes: _Optional[int] = ..., evicted_values: _Optional[int] = ...) -> None: ...
    class Sums(_message.Message):
        __slots__ = ["baseline_loss", "cold_weight", "covered_weight", "interval_weight", "loss", "weight"]
        BASELINE_LOSS_FIELD_NUMBER: _ClassVar[int]
        COLD_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        COVERED_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        INTERVAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        LOSS_FIELD_NUMBER: _ClassVar[int]
        WEIGHT_FIELD_NUMBER: _ClassVar[int]
        baseline_loss: float
        cold_weight: float
        covered_weight: float
        interval_weight: float
        loss: float
        weight: float
        def __init__(self, weight: _Optional[float] = ..., loss: _Optional[float] = ..., baseline_loss: _Optional[float] = ..., cold_weight: _Optional[float] = ..., interval_weight: _Optional[float] = ..., covered_weight: _Optional[float] = ...) -> None: ...
    class WildRow(_message.Message):
        __slots__ = ["field", "history", "task", "value"]
        FIELD_FIELD_NUMBER: _ClassVar[int]
        HISTORY_FIELD_NUMBER: _ClassVar[int]
        TASK_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        field: str
        history: int
        task: str
        value: float
        def __init__(self, task: _Optional[str] = ..., history: _Optional[int] = ..., field: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    WRITE_FAILURE_FIELD_NUMBER: _ClassVar[int]
    memory_bytes: int
    models: _containers.RepeatedCompositeFieldContainer[StatsReply.Model]
    partitions: _containers.RepeatedCompositeFieldContainer[StatsReply.Partition]
    write_failure: str
    def __init__(self, models: _Optional[_Iterable[_Union[StatsReply.Model, _Mapping]]] = ..., memory_bytes: _Optional[int] = ..., write_failure: _Optional[str] = ..., partitions: _Optional[_Iterable[_Union[StatsReply.Partition, _Mapping]]] = ...) -> None: ...

class StatsRequest(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class UpdateItemsReply(_message.Message):
    __slots__ = ["added"]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    added: int
    def __init__(self, added: _Optional[int] = ...) -> None: ...

class UpdateItemsRequest(_message.Message):
    __slots__ = ["items", "model"]
    class Update(_message.Message):
        __slots__ = ["features", "item", "retired"]
        FEATURES_FIELD_NUMBER: _ClassVar[int]
        ITEM_FIELD_NUMBER: _ClassVar[int]
        RETIRED_FIELD_NUMBER: _ClassVar[int]
        features: NamedFeatures
        item: str
        retired: bool
        def __init__(self, item: _Optional[str] = ..., features: _Optional[_Union[NamedFeatures, _Mapping]] = ..., retired: bool = ...) -> None: ...
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[UpdateItemsRequest.Update]
    model: str
    def __init__(self, model: _Optional[str] = ..., items: _Optional[_Iterable[_Union[UpdateItemsRequest.Update, _Mapping]]] = ...) -> None: ...

class UpdateModelReply(_message.Message):
    __slots__ = ["options"]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    options: _model_pb2.ModelOptions
    def __init__(self, options: _Optional[_Union[_model_pb2.ModelOptions, _Mapping]] = ...) -> None: ...

class UpdateModelRequest(_message.Message):
    __slots__ = ["clear", "model", "options"]
    CLEAR_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    clear: _containers.RepeatedScalarFieldContainer[str]
    model: str
    options: _model_pb2.ModelOptions
    def __init__(self, model: _Optional[str] = ..., options: _Optional[_Union[_model_pb2.ModelOptions, _Mapping]] = ..., clear: _Optional[_Iterable[str]] = ...) -> None: ...
