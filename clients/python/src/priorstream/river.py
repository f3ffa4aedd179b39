"""Estimators for River. Each is a view of one model on a server."""

import contextlib
import os
import uuid
import weakref
from collections.abc import Hashable
from typing import Any, ClassVar

from river import base
from typing_extensions import Self

from priorstream._blocking import Client
from priorstream._bulk import ONLY_TASK
from priorstream._errors import Error
from priorstream._named import checked_tags, is_list, shared_value

__all__ = ["Classifier", "Regressor"]

# The longest that a dropped clone waits for the server to delete its model.
_DELETE_SECONDS = 5.0


class _Lease:
    """Deletes a clone's model once nothing refers to it. A pickle may, so pickling ends a lease."""

    def __init__(self, client: Client, model: str) -> None:
        # The collector may run inside a call of `client`, whose turn would then never come.
        deleter = client._beside(_DELETE_SECONDS)
        self._finalizer = weakref.finalize(self, _delete, deleter, model, os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        self._finalizer.detach()
        return type(None), ()


def _delete(client: Client, model: str, process: int) -> None:
    if os.getpid() == process:
        with contextlib.suppress(Error), client:
            client.delete_model(model)


class _Adapter(base.Base):
    _loss: ClassVar[str]
    # For a pickle of an earlier release.
    _shared: tuple[str, ...] = ()

    def __init__(
        self,
        client: Client,
        task: str | None = "task",
        item: str | None = None,
        time: str | None = None,
        model: str = "default",
        options: dict[str, Any] | None = None,
    ) -> None:
        """Creates the model, with `options` as in `Client.create_model`.

        `task`, `item` and `time` are keys of each `x`, whose other entries are named features.
        With None for `task`, all rows are one task's.
        """
        self.client = client
        self.task = task
        self.item = item
        self.time = time
        self.model = model
        self.options = options
        # The name that the user gave, which a clone's is made from.
        self._given_model = model
        self._lease: _Lease | None = None
        defaults: dict[str, Any] = {"loss": self._loss, "items": item is not None}
        created = client.create_model(model, **defaults | (options or {}))
        self._shared = tuple(created.shared.columns)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An estimator that has learned nothing, with a new model that lasts as long as it does.

        If `new_params` has another name as `model`, that model is used, and is never deleted.
        """
        params = dict(new_params or {})
        # River's wrappers and pipelines pass every parameter back, changed or not.
        if params.get("model", self.model) in (self.model, self._given_model):
            params["model"] = f"{self._given_model}-clone-{uuid.uuid4().hex}"
            clone = super().clone(params)
            clone._given_model = self._given_model
            clone._lease = _Lease(clone.client, clone.model)
        else:
            clone = super().clone(params)
        if include_attributes and clone._progress() != self._progress():
            raise TypeError(
                f"the model {self.model!r} has learned, and a server cannot copy a model; "
                "use clone() for a fresh one, or copy.copy() for another view of this one"
            )
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """River copies estimators that have learned nothing in place of cloning them."""
        return self.clone(include_attributes=True)

    def __repr__(self) -> str:
        return super().__repr__().replace(self.model, self._given_model)

    def _get_params(self) -> dict[str, Any]:
        return super()._get_params() | {"model": self._given_model}

    def _progress(self) -> tuple[int, int]:
        (stats,) = self.client.stats(model=self.model or "default").models
        return stats.rows, stats.prior_version

    def learn_one(self, x: dict[Hashable, Any], y: Any, w: float = 1.0) -> None:
        self.client.observe(y=y, weights=w, **self._row(x))

    def _mean(self, x: dict[Hashable, Any]) -> float:
        return float(self.client.predict(**self._row(x)).mean[0])

    def _row(self, x: dict[Hashable, Any]) -> dict[str, Any]:
        features = dict(x)
        row = {
            "model": self.model,
            "task": ONLY_TASK if self.task is None else features.pop(self.task),
            "items": None if self.item is None else features.pop(self.item),
            "times": None if self.time is None else features.pop(self.time),
        }
        for name in self._shared:
            place, value = f"x[{name!r}]", x.get(name)
            features.pop(name, None)
            if (
                given := checked_tags(place, value)
                if is_list(value)
                else shared_value(place, value)
            ):
                features[name] = given
        return row | {"x": features}


class Regressor(_Adapter, base.Regressor):
    """Squared loss, unless `options` names another."""

    _loss = "squared"

    def predict_one(self, x: dict[Hashable, Any]) -> float:
        return self._mean(x)


class Classifier(_Adapter, base.Classifier):
    """Logistic loss, for labels that are True or False."""

    _loss = "logistic"

    def predict_proba_one(self, x: dict[Hashable, Any], **kwargs: Any) -> dict[Any, float]:
        probability = self._mean(x)
        return {False: 1 - probability, True: probability}
