"""Replies about items, as arrays. service.proto documents each field."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Floats
from priorstream._named import Named
from priorstream._results import Parts, read_parts, vector
from priorstream.v1 import service_pb2 as pb


def _by_item(items: list[str]) -> "pd.Index[str]":
    return pd.Index(items, name="item", dtype=str)


def _shown(frame: pd.DataFrame) -> str:
    """A list as a table, numbered from 1."""
    if frame.empty:
        return "no items"
    return repr(frame.reset_index().set_axis(range(1, len(frame) + 1)))


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations:
    """In the order to show them. Ids come back as text, so the item 7 is "7".

    `unknown_items` are the first 32 of `allow` that the catalogue lacks. `unknown_features` is as
    in `Predictions`, and the propensities and `seed` as in `Ranking`.
    """

    items: list[str]
    scores: Floats
    propensities: Floats
    parts: Parts | None
    prior_version: int
    history: int
    unknown_features: list[str]
    unknown_items: list[str]
    slot_propensities: Floats
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """Indexed by item, with the propensities and parts if they were asked for."""
        columns = {"score": self.scores}
        if self.propensities.size:
            columns["propensity"] = self.propensities
        if self.slot_propensities.size:
            columns["slot_propensity"] = self.slot_propensities
        if self.parts is not None:
            columns |= self.parts.columns()
        return pd.DataFrame(columns, _by_item(self.items))

    def __repr__(self) -> str:
        rows = {0: "no rows", 1: "1 row"}.get(self.history, f"{self.history:,} rows")
        lines = [_shown(self.to_frame()), f"(the model has learned {rows} of this task)"]
        for name in ("unknown_items", "unknown_features"):
            if unknown := getattr(self, name):
                lines.append(f"{name}: {unknown}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class SimilarItems:
    """The most alike first. A score is at most 1."""

    items: list[str]
    scores: Floats

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"score": self.scores}, _by_item(self.items))

    def __repr__(self) -> str:
        return _shown(self.to_frame())


@dataclass(frozen=True, eq=False)
class Catalogue:
    """An entry for each item. `embeddings` has no columns unless they were asked for."""

    items: list[str]
    rows: NDArray[np.int64]
    effects: Floats
    effect_sds: Floats
    retired: NDArray[np.bool_]
    features: list[Named]
    embeddings: Floats

    def to_frame(self) -> pd.DataFrame:
        """Indexed by item. The feature "year" is the column "feature_year"."""
        index = _by_item(self.items)
        columns = {
            "rows": self.rows,
            "effect": self.effects,
            "effect_sd": self.effect_sds,
            "retired": self.retired,
        }
        features = pd.DataFrame(list(map(dict, self.features)), index).sort_index(axis=1)
        return pd.concat([pd.DataFrame(columns, index), features.add_prefix("feature_")], axis=1)


def _read_named(message: pb.NamedFeatures) -> Named:
    lists = {name: list(tags.values) for name, tags in message.lists.items()}
    return {**message.numbers, **message.categories, **lists}


def read_recommendations(message: pb.RecommendReply, has_parts: bool) -> Recommendations:
    return Recommendations(
        list(message.items),
        vector(message.scores),
        vector(message.propensities),
        read_parts(message.parts) if has_parts else None,
        message.prior_version,
        message.history,
        list(message.unknown_features),
        list(message.unknown_items),
        vector(message.slot_propensities),
        message.seed,
    )


def read_catalogue(items: Sequence[pb.ListItemsReply.Item]) -> Catalogue:
    # A model that is learning may gain a factor between two pages.
    embeddings = np.zeros((len(items), max((len(item.embedding) for item in items), default=0)))
    for row, item in zip(embeddings, items, strict=True):
        if item.embedding:
            row[: len(item.embedding)] = item.embedding
    return Catalogue(
        [item.item for item in items],
        np.array([item.rows for item in items], dtype=np.int64),
        vector([item.effect for item in items]),
        vector([item.effect_sd for item in items]),
        np.array([item.retired for item in items], dtype=np.bool_),
        [_read_named(item.features) for item in items],
        embeddings,
    )
