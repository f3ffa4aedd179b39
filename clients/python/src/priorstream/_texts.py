"""A column of ids as its different texts, so that each is checked and spelt only once."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorstream._columns import Ids, identifiers, is_id
from priorstream._containers import Codes, encoded


class Texts(NamedTuple):
    """Row i has `texts[codes[i]]`. In a shared column a gap has the code -1."""

    codes: Codes
    texts: list[str]

    def between(self, start: int, stop: int) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes[start:stop].tolist()))


def coded(values: list[Any]) -> tuple[Codes, list[Any]]:
    """`pandas.factorize` would take text to end at its first zero byte."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(places.__getitem__, values), np.int64, len(values)), list(places)


def id_texts(name: str, values: Ids) -> Texts:
    if (found := encoded(values)) is not None:
        codes, distinct = found
        texts = list(map(str, distinct))
        if codes.min(initial=0) >= 0 and all(map(is_id, texts)):
            return Texts(codes, texts)
    # This names what is wrong.
    array: NDArray[Any] = identifiers(name, values)
    if array.dtype.kind in "iu":
        codes, numbers = pd.factorize(array.astype(array.dtype.newbyteorder("="), copy=False))
        distinct = numbers.tolist()
    else:
        codes, distinct = coded(array.tolist())
    return Texts(codes, list(map(str, distinct)))
