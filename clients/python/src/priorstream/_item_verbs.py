"""The verbs of a model with items: recommending, and the catalogue."""

from collections.abc import Iterable, Iterator, KeysView, Mapping, Set, ValuesView
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from priorstream._base import Base
from priorstream._columns import Id, Ids, Times, floats, identifier, identifiers, microseconds
from priorstream._containers import is_frame
from priorstream._errors import InvalidArgumentError
from priorstream._item_features import item_rows
from priorstream._item_results import (
    Catalogue,
    Recommendations,
    SimilarItems,
    read_catalogue,
    read_recommendations,
)
from priorstream._named import Named, optional_message
from priorstream._options import enum_value
from priorstream._results import vector
from priorstream._rows import Features, Rows
from priorstream.v1 import service_pb2 as pb

Items: TypeAlias = Ids | Iterable[Id]
Policy: TypeAlias = Literal["mean", "upper_bound", "thompson"]

# The most that one reply lists.
LISTED_ITEMS = 10_000


class ItemVerbs(Base):
    async def recommend(
        self,
        task: Id | None,
        k: int = 10,
        *,
        model: str = "default",
        allow: Items | None = None,
        exclude: Items = (),
        include_had: bool = False,
        context: Rows | None = None,
        attributes: Named | None = None,
        features: Named | None = None,
        time: Times | None = None,
        policy: Policy = "mean",
        level: float | None = None,
        seed: int = 0,
        fresh: bool = False,
        exploration: float = 0.0,
        propensities: bool = False,
        parts: bool = False,
    ) -> Recommendations:
        """The best `k` items of the catalogue that the task, which may be unknown, has not had.

        Only those of `allow` are chosen from, so an empty one gives none. `context` rows, such as
        a visitor's session, count for this call only. `features` are those of the occasion.
        The policy is as in `rank`, and `exploration` reaches every item that may be chosen.
        """
        request = pb.RecommendRequest(
            model=model,
            task=None if task is None else identifier("task", task),
            k=_wanted(k),
            include_had=include_had,
            exclude=_names("exclude", exclude),
            attributes=optional_message("attributes", attributes),
            features=optional_message("features", features),
            time=None if time is None else _moment(time),
            policy=enum_value("policy", policy, pb.RankRequest.Policy),
            level=level,
            seed=seed,
            fresh=fresh,
            exploration=exploration,
            want_propensities=propensities,
            want_parts=parts,
        )
        if allow is not None:
            request.allow.SetInParent()
            request.allow.items.extend(_names("allow", allow))
        if context is not None:
            (await self._table(model, context)).write(request.context)
        reply = await self._session.call(pb.Request(recommend=request))
        return read_recommendations(reply.recommend, parts)

    async def update_items(
        self,
        items: Ids | Mapping[Any, Named],
        features: Features | None = None,
        *,
        model: str = "default",
        retired: ArrayLike | None = None,
    ) -> int | None:
        """Adds items to the catalogue or changes them: all, or none if one is refused.

        `features` replace each item's own. They are a frame, a dict for each item, or the values
        of `items` if that is a dict. `retired` is one truth value, or one for each item. Returns
        how many were new, or None if the reply was lost.
        """
        if isinstance(items, Mapping):
            if features is not None:
                raise InvalidArgumentError("items is a dict of features, so leave out `features`")
            return await self.update_items(
                list(items), list(items.values()) or None, model=model, retired=retired
            )
        options = None if features is None else (await self.list_models()).get(model or "default")
        rows = item_rows(items, features, [] if options is None else list(options.shared.columns))
        request = pb.UpdateItemsRequest(model=model)
        for i, (item, flag) in enumerate(
            zip(rows.items, _flags(retired, len(rows.items)), strict=True)
        ):
            update = request.items.add(item=item, retired=flag)
            if rows.named:
                update.features.CopyFrom(rows.named[i])
            if rows.named or is_frame(features):
                update.features.SetInParent()
        reply = await self._session.change(model, pb.Request(update_items=request))
        return None if reply.duplicate else reply.update_items.added

    async def retire_items(self, items: Items, *, model: str = "default") -> None:
        """They are no longer recommended. If one is unknown it raises, and none is retired."""
        known = await self.list_items(items, model=model)
        await self.update_items(known.items, model=model, retired=True)

    async def restore_items(self, items: Items, *, model: str = "default") -> None:
        """Undoes `retire_items`."""
        known = await self.list_items(items, model=model)
        await self.update_items(known.items, model=model, retired=False)

    async def list_items(
        self, items: Items | None = None, *, model: str = "default", embeddings: bool = False
    ) -> Catalogue:
        """The whole catalogue in order of arrival, or these items, each of which must be in it."""
        groups: list[list[str]] = [[]]
        if items is not None:
            names = _names("items", items)
            groups = [names[at : at + LISTED_ITEMS] for at in range(0, len(names), LISTED_ITEMS)]
        listed: list[pb.ListItemsReply.Item] = []
        for group in groups:
            request = pb.ListItemsRequest(
                model=model, items=group, limit=LISTED_ITEMS, want_embeddings=embeddings
            )
            while True:
                page = (await self._session.call(pb.Request(list_items=request))).list_items
                listed += page.items
                if not page.next:
                    break
                request.start = page.next
        return read_catalogue(listed)

    async def similar_items(self, item: Id, k: int = 10, *, model: str = "default") -> SimilarItems:
        """The `k` items that are most like it, without those retired."""
        request = pb.SimilarItemsRequest(model=model, item=identifier("item", item), k=_wanted(k))
        reply = (await self._session.call(pb.Request(similar_items=request))).similar_items
        return SimilarItems(list(reply.items), vector(reply.scores))


def _names(name: str, items: Any) -> list[str]:
    if isinstance(items, Set | KeysView | ValuesView | Iterator):
        items = list(items)
    if isinstance(items, list | tuple) and not items:
        return []
    return list(map(str, identifiers(name, items).tolist()))


def _wanted(k: int) -> int:
    """The schema's 0 would be ten."""
    if not 1 <= k <= LISTED_ITEMS:
        raise InvalidArgumentError(f"k = {k} is not between 1 and {LISTED_ITEMS}")
    return k


def _moment(time: Times) -> int:
    if len(moments := microseconds(time)) != 1:
        raise InvalidArgumentError(f"time has {len(moments)} values; give one")
    return int(moments[0])


def _flags(retired: ArrayLike | None, count: int) -> list[bool | None]:
    if retired is None:
        return [None] * count
    values = floats("retired", retired, 1).tolist()
    if not set(values) <= {0, 1} or len(values) not in (1, count):
        raise InvalidArgumentError(
            f"retired must be True or False, or one of those for each of the {count} items"
        )
    return [bool(value) for value in (values * count if len(values) == 1 else values)]
