"""Learning a whole log. The `replay` command does the work."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pandas as pd
from typing_extensions import Unpack

from priorstream._keywords import LogOptions
from priorstream._local import Argument
from priorstream._priors import Prior, read_prior, write_prior
from priorstream._report import Reported
from priorstream._running import run

SCORES = ("loss", "log_density", "coverage", "hit_rate", "ndcg")
RIVALS = {"pooled": "loss", "isolation": "loss", "popularity": "hit_rate"}


class ReplayOptions(LogOptions, total=False):
    """docs/commands.md documents each as a flag."""

    quantiles: Iterable[float]
    compare: bool
    rank: bool
    shots: int
    delay: int | timedelta
    model: str
    server: str
    token: str
    tls_ca: Argument
    producer: str
    threads: int


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Reported):
    """docs/notebooks.md describes each field. A score that was not measured is None."""

    rows: int
    tasks: int
    loss: float | None
    log_density: float | None
    coverage: float | None
    hit_rate: float | None
    ndcg: float | None
    pooled_loss: float | None
    isolation_loss: float | None
    popularity_hit_rate: float | None
    predictions: pd.DataFrame | None
    prior: Prior
    warnings: list[str]
    figures: dict[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """The scores by the number of rows that a task had learned before, and of all rows."""
        groups = self.figures["by_history"] | {"all": self.figures["score"]}
        rows = [{"rows": group["rows"], **_scores(group)} for group in groups.values()]
        frame = pd.DataFrame(rows, pd.Index(list(groups), name="history"))
        return frame.dropna(axis="columns", how="all")

    def __repr__(self) -> str:
        scores = _scores(self.figures["score"]).items()
        shown = "".join(f", {name}={value:.4g}" for name, value in scores if value is not None)
        return f"Replay(rows={self.rows}, tasks={self.tasks}{shown})"


def replay(
    log: Any,
    *,
    task: str | None = None,
    item: str | None = None,
    label: str | None = None,
    time: str | None = None,
    data_dir: Argument | None = None,
    predictions: bool | Argument = True,
    report: bool | Argument = True,
    binary: Argument | None = None,
    **options: Unpack[ReplayOptions],
) -> Replay:
    """Predicts and then learns each row of `log`, in its order, and scores the predictions.

    `log` is a path, a pandas, polars or Arrow table, or a dict of columns. `task`, `item`, `label`
    and `time` name its columns, and the others are features. With `data_dir` the model is kept.
    `options` are those of `create_model` and the command's other flags, as in loss="logistic",
    shared=["country", "device"] or quantiles=[0.05, 0.95].

    `predictions` and `report` may be paths to write to, or False. The report runs two baselines
    too, so it is several times faster without. `binary` is as for `LocalServer`.
    """
    keywords = {"task": task, "item": item, "label": label, "time": time, "data_dir": data_dir}
    own = keywords | {"predictions": predictions, "report": report}
    known = dict.fromkeys(own) | ReplayOptions.__annotations__
    output = run("replay", log, own | options, known, "predictions", binary)
    table = output.table
    if table is not None and output.index is not None:
        # The first rows are lacking if a producer had sent them before.
        rows = len(output.index)
        table = table.set_axis(range(rows - len(table), rows)).reindex(range(rows))
        table.index = output.index
    return Replay(
        rows=output.figures["replayed_rows"],
        tasks=output.figures["tasks"],
        **_scores(output.figures["score"]),
        predictions=table,
        prior=read_prior(write_prior(output.figures["prior"])),
        warnings=output.warnings,
        figures=output.figures,
        _page=output.html,
    )


def _scores(group: dict[str, Any]) -> dict[str, Any]:
    rivals = {f"{rival}_{name}": group.get(rival, {}).get(name) for rival, name in RIVALS.items()}
    return {name: group.get(name) for name in SCORES} | rivals
