"""Estimators for River. Each is a view of one model on a server."""

from collections.abc import Hashable
from typing import Any, ClassVar

from river import base

from priorstream._blocking import Client

__all__ = ["Classifier", "Regressor"]


class _Adapter:
    _loss: ClassVar[str]

    def __init__(
        self,
        client: Client,
        task: str = "task",
        item: str | None = None,
        time: str | None = None,
        model: str = "default",
        options: dict[str, Any] | None = None,
    ) -> None:
        """Creates the model, with `options` as in `Client.create_model`.

        `task`, `item` and `time` are keys of each `x`, whose other entries are named features.
        """
        self.client = client
        self.task = task
        self.item = item
        self.time = time
        self.model = model
        self.options = options
        defaults: dict[str, Any] = {"loss": self._loss, "items": item is not None}
        client.create_model(model, **defaults | (options or {}))

    def learn_one(self, x: dict[Hashable, Any], y: Any, w: float = 1.0) -> None:
        self.client.observe(y=y, weights=w, **self._row(x))

    def _mean(self, x: dict[Hashable, Any]) -> float:
        return float(self.client.predict(**self._row(x)).mean[0])

    def _row(self, x: dict[Hashable, Any]) -> dict[str, Any]:
        features = dict(x)
        return {
            "model": self.model,
            "task": features.pop(self.task),
            "items": None if self.item is None else features.pop(self.item),
            "times": None if self.time is None else features.pop(self.time),
            "x": features,
        }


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
