"""Judging a policy from a log. The `evaluate` command does the work."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from typing_extensions import Unpack

from priorstream._keywords import LogOptions
from priorstream._local import Argument
from priorstream._report import Reported
from priorstream._running import run


@dataclass(frozen=True)
class Estimate:
    """Of the mean reward of a row, with its 95% interval as (low, high)."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Evaluation(Reported):
    """docs/notebooks.md describes each field. `difference` is `doubly_robust` less `logging`.

    `warnings` are reasons not to rely on the estimates, and `notes` are about the log's columns.
    `shared` are the model's shared columns, as `create_model` takes them.
    """

    verdict: Literal["better", "worse", "unclear"]
    answer: str
    doubly_robust: Estimate
    snips: Estimate
    ips: Estimate
    logging: Estimate
    difference: Estimate
    effective_sample_size: float
    mean_weight: float
    largest_weight_share: float
    rows: int
    tasks: int
    items: int
    shared: list[str]
    warnings: list[str]
    notes: list[str]
    decisions: pd.DataFrame | None = field(compare=False)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The policy's three, as the command's JSON has them."""
        return {"doubly_robust": self.doubly_robust, "snips": self.snips, "ips": self.ips}

    def to_frame(self) -> pd.DataFrame:
        """A row for each estimate, with the columns `value`, `low` and `high`."""
        named = {"logging": self.logging, **self.estimates, "difference": self.difference}
        rows = [(estimate.value, *estimate.interval) for estimate in named.values()]
        return pd.DataFrame(rows, list(named), ["value", "low", "high"])

    def __repr__(self) -> str:
        low, high = self.difference.interval
        return (
            f"Evaluation(verdict={self.verdict!r}, logging={self.logging.value:.4g}, "
            f"difference={self.difference.value:+.4g} [{low:+.4g}, {high:+.4g}], rows={self.rows})"
        )


def evaluate(
    log: Any,
    *,
    policy: Literal["uniform", "mean", "thompson"] = "mean",
    item: str = "item",
    propensity: str = "propensity",
    label: str = "y",
    task: str | None = None,
    time: str | None = None,
    position: str | None = None,
    exploration: float = 0.0,
    draws: int | None = None,
    decisions: bool | Argument = True,
    report: bool | Argument = True,
    binary: Argument | None = None,
    **options: Unpack[LogOptions],
) -> Evaluation:
    """Estimates what `policy` would have earned in place of the policy that wrote `log`.

    `log` has its rows in order of time, and `label` names its rewards. The rest is as for `replay`,
    with `decisions` in place of `predictions`.
    """
    own: dict[str, Any] = {"item": item, "propensity": propensity, "label": label, "task": task}
    own |= {"time": time, "position": position, "policy": policy, "exploration": exploration}
    own |= {"draws": draws, "decisions": decisions, "report": report}
    known = dict.fromkeys(own) | LogOptions.__annotations__
    output = run("evaluate", log, own | options, known, "decisions", binary)
    table = None if output.table is None else output.table.set_index("row")
    if table is not None and output.index is not None:
        table = table.reindex(range(len(output.index))).set_axis(output.index)
    fields = output.figures | output.figures["estimates"] | {"decisions": table}
    for name in (*fields["estimates"], "logging", "difference"):
        value, interval = fields[name]["value"], fields[name]["interval"]
        fields[name] = Estimate(math.nan if value is None else value, tuple(interval))
    return Evaluation(**{n: fields[n] for n in Evaluation.__annotations__}, _page=output.html)
