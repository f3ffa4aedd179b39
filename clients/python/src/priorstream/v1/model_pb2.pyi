from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Candidate(_message.Message):
    __slots__ = ["inclusion", "log_evidence", "mean_covariance", "name", "parameters", "prior", "weight"]
    class ParametersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    INCLUSION_FIELD_NUMBER: _ClassVar[int]
    LOG_EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    MEAN_COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    inclusion: _containers.RepeatedScalarFieldContainer[float]
    log_evidence: float
    mean_covariance: _containers.RepeatedScalarFieldContainer[float]
    name: str
    parameters: _containers.ScalarMap[str, float]
    prior: Prior
    weight: float
    def __init__(self, name: _Optional[str] = ..., weight: _Optional[float] = ..., log_evidence: _Optional[float] = ..., prior: _Optional[_Union[Prior, _Mapping]] = ..., mean_covariance: _Optional[_Iterable[float]] = ..., inclusion: _Optional[_Iterable[float]] = ..., parameters: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Factors(_message.Message):
    __slots__ = ["automatic", "count"]
    AUTOMATIC_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    automatic: bool
    count: int
    def __init__(self, automatic: bool = ..., count: _Optional[int] = ...) -> None: ...

class Family(_message.Message):
    __slots__ = ["automatic", "diagonal", "finite", "fixed", "gaussian", "isolation", "mixture", "subsets"]
    class Automatic(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Diagonal(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Finite(_message.Message):
        __slots__ = ["priors"]
        PRIORS_FIELD_NUMBER: _ClassVar[int]
        priors: _containers.RepeatedCompositeFieldContainer[Prior]
        def __init__(self, priors: _Optional[_Iterable[_Union[Prior, _Mapping]]] = ...) -> None: ...
    class Fixed(_message.Message):
        __slots__ = ["prior"]
        PRIOR_FIELD_NUMBER: _ClassVar[int]
        prior: Prior
        def __init__(self, prior: _Optional[_Union[Prior, _Mapping]] = ...) -> None: ...
    class Gaussian(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Isolation(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Mixture(_message.Message):
        __slots__ = ["components"]
        COMPONENTS_FIELD_NUMBER: _ClassVar[int]
        components: int
        def __init__(self, components: _Optional[int] = ...) -> None: ...
    class Subsets(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    AUTOMATIC_FIELD_NUMBER: _ClassVar[int]
    DIAGONAL_FIELD_NUMBER: _ClassVar[int]
    FINITE_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    GAUSSIAN_FIELD_NUMBER: _ClassVar[int]
    ISOLATION_FIELD_NUMBER: _ClassVar[int]
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    SUBSETS_FIELD_NUMBER: _ClassVar[int]
    automatic: Family.Automatic
    diagonal: Family.Diagonal
    finite: Family.Finite
    fixed: Family.Fixed
    gaussian: Family.Gaussian
    isolation: Family.Isolation
    mixture: Family.Mixture
    subsets: Family.Subsets
    def __init__(self, automatic: _Optional[_Union[Family.Automatic, _Mapping]] = ..., gaussian: _Optional[_Union[Family.Gaussian, _Mapping]] = ..., diagonal: _Optional[_Union[Family.Diagonal, _Mapping]] = ..., mixture: _Optional[_Union[Family.Mixture, _Mapping]] = ..., finite: _Optional[_Union[Family.Finite, _Mapping]] = ..., subsets: _Optional[_Union[Family.Subsets, _Mapping]] = ..., isolation: _Optional[_Union[Family.Isolation, _Mapping]] = ..., fixed: _Optional[_Union[Family.Fixed, _Mapping]] = ...) -> None: ...

class HalfLife(_message.Message):
    __slots__ = ["microseconds", "rows"]
    MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    microseconds: int
    rows: float
    def __init__(self, rows: _Optional[float] = ..., microseconds: _Optional[int] = ...) -> None: ...

class ItemOptions(_message.Message):
    __slots__ = ["no_effects", "no_mood", "no_slope"]
    NO_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    NO_MOOD_FIELD_NUMBER: _ClassVar[int]
    NO_SLOPE_FIELD_NUMBER: _ClassVar[int]
    no_effects: bool
    no_mood: bool
    no_slope: bool
    def __init__(self, no_effects: bool = ..., no_slope: bool = ..., no_mood: bool = ...) -> None: ...

class Loss(_message.Message):
    __slots__ = ["choice", "clipped_squared", "experts", "logistic", "negative_binomial", "poisson", "squared", "zero_one"]
    class Choice(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class ClippedSquared(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Experts(_message.Message):
        __slots__ = ["names"]
        NAMES_FIELD_NUMBER: _ClassVar[int]
        names: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...
    class Logistic(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class NegativeBinomial(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Poisson(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class Squared(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    class ZeroOne(_message.Message):
        __slots__ = []
        def __init__(self) -> None: ...
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    CLIPPED_SQUARED_FIELD_NUMBER: _ClassVar[int]
    EXPERTS_FIELD_NUMBER: _ClassVar[int]
    LOGISTIC_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_BINOMIAL_FIELD_NUMBER: _ClassVar[int]
    POISSON_FIELD_NUMBER: _ClassVar[int]
    SQUARED_FIELD_NUMBER: _ClassVar[int]
    ZERO_ONE_FIELD_NUMBER: _ClassVar[int]
    choice: Loss.Choice
    clipped_squared: Loss.ClippedSquared
    experts: Loss.Experts
    logistic: Loss.Logistic
    negative_binomial: Loss.NegativeBinomial
    poisson: Loss.Poisson
    squared: Loss.Squared
    zero_one: Loss.ZeroOne
    def __init__(self, squared: _Optional[_Union[Loss.Squared, _Mapping]] = ..., logistic: _Optional[_Union[Loss.Logistic, _Mapping]] = ..., poisson: _Optional[_Union[Loss.Poisson, _Mapping]] = ..., zero_one: _Optional[_Union[Loss.ZeroOne, _Mapping]] = ..., clipped_squared: _Optional[_Union[Loss.ClippedSquared, _Mapping]] = ..., experts: _Optional[_Union[Loss.Experts, _Mapping]] = ..., negative_binomial: _Optional[_Union[Loss.NegativeBinomial, _Mapping]] = ..., choice: _Optional[_Union[Loss.Choice, _Mapping]] = ...) -> None: ...

class ModelOptions(_message.Message):
    __slots__ = ["alpha", "bernstein_constant", "beta", "estimator", "expire_after_microseconds", "factors", "family", "features", "inference", "items", "label_range", "loss", "loss_bound", "max_time_jump_microseconds", "no_intercept", "noise", "particles", "prior_half_life", "seed", "shared", "tails", "task_half_life", "trail_rows", "variational"]
    class Estimator(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Inference(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Noise(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Tails(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BERNSTEIN_CONSTANT_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    ESTIMATOR_AVERAGE: ModelOptions.Estimator
    ESTIMATOR_DRAW: ModelOptions.Estimator
    ESTIMATOR_FIELD_NUMBER: _ClassVar[int]
    ESTIMATOR_MODE: ModelOptions.Estimator
    EXPIRE_AFTER_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    FAMILY_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_DEFAULT: ModelOptions.Inference
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_MEAN_FIELD: ModelOptions.Inference
    INFERENCE_MONTE_CARLO: ModelOptions.Inference
    INFERENCE_VARIATIONAL: ModelOptions.Inference
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    LABEL_RANGE_FIELD_NUMBER: _ClassVar[int]
    LOSS_BOUND_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    MAX_TIME_JUMP_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    NOISE_AUTO: ModelOptions.Noise
    NOISE_DEFAULT: ModelOptions.Noise
    NOISE_FIELD_NUMBER: _ClassVar[int]
    NOISE_SHARED: ModelOptions.Noise
    NO_INTERCEPT_FIELD_NUMBER: _ClassVar[int]
    PARTICLES_FIELD_NUMBER: _ClassVar[int]
    PRIOR_HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    TAILS_AUTO: ModelOptions.Tails
    TAILS_DEFAULT: ModelOptions.Tails
    TAILS_FIELD_NUMBER: _ClassVar[int]
    TAILS_NORMAL: ModelOptions.Tails
    TASK_HALF_LIFE_FIELD_NUMBER: _ClassVar[int]
    TRAIL_ROWS_FIELD_NUMBER: _ClassVar[int]
    VARIATIONAL_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    bernstein_constant: float
    beta: float
    estimator: ModelOptions.Estimator
    expire_after_microseconds: int
    factors: Factors
    family: Family
    features: _containers.RepeatedScalarFieldContainer[str]
    inference: ModelOptions.Inference
    items: ItemOptions
    label_range: Range
    loss: Loss
    loss_bound: float
    max_time_jump_microseconds: int
    no_intercept: bool
    noise: ModelOptions.Noise
    particles: int
    prior_half_life: HalfLife
    seed: int
    shared: SharedOptions
    tails: ModelOptions.Tails
    task_half_life: HalfLife
    trail_rows: int
    variational: bool
    def __init__(self, features: _Optional[_Iterable[str]] = ..., no_intercept: bool = ..., loss: _Optional[_Union[Loss, _Mapping]] = ..., family: _Optional[_Union[Family, _Mapping]] = ..., label_range: _Optional[_Union[Range, _Mapping]] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., loss_bound: _Optional[float] = ..., bernstein_constant: _Optional[float] = ..., estimator: _Optional[_Union[ModelOptions.Estimator, str]] = ..., variational: bool = ..., inference: _Optional[_Union[ModelOptions.Inference, str]] = ..., particles: _Optional[int] = ..., seed: _Optional[int] = ..., items: _Optional[_Union[ItemOptions, _Mapping]] = ..., task_half_life: _Optional[_Union[HalfLife, _Mapping]] = ..., prior_half_life: _Optional[_Union[HalfLife, _Mapping]] = ..., expire_after_microseconds: _Optional[int] = ..., noise: _Optional[_Union[ModelOptions.Noise, str]] = ..., tails: _Optional[_Union[ModelOptions.Tails, str]] = ..., trail_rows: _Optional[int] = ..., max_time_jump_microseconds: _Optional[int] = ..., factors: _Optional[_Union[Factors, _Mapping]] = ..., shared: _Optional[_Union[SharedOptions, _Mapping]] = ...) -> None: ...

class Prior(_message.Message):
    __slots__ = ["components", "features", "noise_variance", "probabilities"]
    class Component(_message.Message):
        __slots__ = ["covariance", "mean", "weight"]
        COVARIANCE_FIELD_NUMBER: _ClassVar[int]
        MEAN_FIELD_NUMBER: _ClassVar[int]
        WEIGHT_FIELD_NUMBER: _ClassVar[int]
        covariance: _containers.RepeatedScalarFieldContainer[float]
        mean: _containers.RepeatedScalarFieldContainer[float]
        weight: float
        def __init__(self, weight: _Optional[float] = ..., mean: _Optional[_Iterable[float]] = ..., covariance: _Optional[_Iterable[float]] = ...) -> None: ...
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    NOISE_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    components: _containers.RepeatedCompositeFieldContainer[Prior.Component]
    features: _containers.RepeatedScalarFieldContainer[str]
    noise_variance: float
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, features: _Optional[_Iterable[str]] = ..., components: _Optional[_Iterable[_Union[Prior.Component, _Mapping]]] = ..., noise_variance: _Optional[float] = ..., probabilities: _Optional[_Iterable[float]] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ["high", "low"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    high: float
    low: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class SharedGroup(_message.Message):
    __slots__ = ["columns", "dormant", "gain", "values", "variance", "with_item"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DORMANT_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    WITH_ITEM_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    dormant: bool
    gain: float
    values: int
    variance: float
    with_item: bool
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., with_item: bool = ..., variance: _Optional[float] = ..., gain: _Optional[float] = ..., values: _Optional[int] = ..., dormant: bool = ...) -> None: ...

class SharedOptions(_message.Message):
    __slots__ = ["columns", "memory_bytes", "own_values", "pairs"]
    class Pairs(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    OWN_VALUES_FIELD_NUMBER: _ClassVar[int]
    PAIRS_AUTO: SharedOptions.Pairs
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_NONE: SharedOptions.Pairs
    columns: _containers.RepeatedScalarFieldContainer[str]
    memory_bytes: int
    own_values: int
    pairs: SharedOptions.Pairs
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., pairs: _Optional[_Union[SharedOptions.Pairs, str]] = ..., own_values: _Optional[int] = ..., memory_bytes: _Optional[int] = ...) -> None: ...
