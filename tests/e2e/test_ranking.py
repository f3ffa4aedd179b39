"""The lists that `replay` scores: hit rate and NDCG at 10, beside popularity's."""

import csv
import math
import random
import re
from collections import Counter, defaultdict

import pytest

from replaying import column

HISTORIES = {"0": range(1), "1-4": range(1, 5), "5-19": range(5, 20), "20+": range(20, 1000)}
FLAGS = {
    "choice": ["--loss", "choice", "--item", "item", "--ignore", "y"],
    "logistic": ["--loss", "logistic", "--item", "item", "--rank"],
    "squared": ["--loss", "squared", "--item", "item", "--rank"],
}


def make_rows(count, tasks=12, items=70):
    """Task, item, y and weight. Tasks keep to their third of the items, and come in short runs."""
    rng = random.Random(1)
    rows = []
    while len(rows) < count:
        task = int(tasks * rng.random() ** 1.5)
        for _ in range(rng.choice([1, 1, 3])):
            item = int(items * rng.random() ** 1.5)
            item += (task - item) % 3 if rng.random() < 0.8 else 0
            rows.append(
                (f"u{task}", f"i{item}", int(rng.random() < 0.7), rng.choice([0, 1, 1, 2.5]))
            )
    return rows[:count]


@pytest.fixture
def write(tmp_path):
    def write(rows, name="log.csv"):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([("task", "item", "y", "w")[: len(rows[0])], *rows])
        return name

    return write


def expected(events):
    """Of (weight, the model's place, popularity's place), from 0, or None if it has none."""
    total = sum(event[0] for event in events)

    def scores(side):
        hits = [(e[0], e[side]) for e in events if e[side] is not None and e[side] < 10]
        return {
            "hit_rate": pytest.approx(sum(weight for weight, _ in hits) / total),
            "ndcg": pytest.approx(sum(weight / math.log2(at + 2) for weight, at in hits) / total),
        }

    return {"events": len(events), **scores(1), "popularity": scores(2)}


def ranking_of(score):
    return {key: score[key] for key in ("events", "hit_rate", "ndcg", "popularity")}


@pytest.mark.parametrize("loss", FLAGS)
def test_scores_equal_those_of_full_lists_asked_for_one_at_a_time(loss, write, summary, start):
    rows = make_rows(400)
    result = summary(write(rows), *FLAGS[loss], "--weight", "w")

    _, web = start()
    web.call("CreateModel", {"options": {"loss": {loss: {}}, "items": {}}})
    had, history, counts = defaultdict(set), Counter(), {}
    firsts, repeats, listed, unknown = [], [], (set(), set()), 0
    for task, item, y, weight in rows:
        is_event = weight > 0 and (loss == "choice" or y == 1)
        if is_event:
            again = item in had[task]
            asked = {"task": task, "k": 1000, "includeHad": again}
            ours = web.call("Recommend", asked).get("items", [])
            eligible = [known for known in counts if again or known not in had[task]]
            assert sorted(ours) == sorted(eligible)
            tops = (ours, sorted(eligible, key=lambda known: -counts[known]))
            places = [top.index(item) if item in top else None for top in tops]
            (repeats if again else firsts).append((weight, *places, history[task]))
            unknown += item not in counts
            for seen, top in zip(listed, tops, strict=True):
                seen.update([] if again else top[:10])
        labels = {} if loss == "choice" else {"labels": [y]}
        web.call(
            "Observe", {"task": task, "rows": {"items": [item], "weights": [weight], **labels}}
        )
        if weight > 0:
            had[task].add(item)
            history[task] += 1
            counts[item] = counts.get(item, 0) + weight * is_event

    assert ranking_of(result["score"]) == expected(firsts)
    assert 0.1 < result["score"]["hit_rate"] < 0.9
    for name, lengths in HISTORIES.items():
        part = [event for event in firsts if event[3] in lengths]
        assert ranking_of(result["by_history"][name]) == expected(part)
    ranking = result["ranking"]
    assert ranking["repeats"] == expected(repeats)
    assert (ranking["items"], ranking["unknown_item_events"]) == (len(counts), unknown)
    assert [ranking["recommended_items"], ranking["popularity_items"]] == list(map(len, listed))


@pytest.mark.parametrize("loss", ["choice", "squared"])
def test_ranking_changes_no_prediction_wherever_it_runs(loss, write, run, summary, server):
    flags = [write(make_rows(600)), *(f for f in FLAGS[loss] if f != "--rank"), "--weight", "w"]

    def replayed(*more):
        result = run("replay", *more, "--json", "--predictions", "-")
        return result.stdout, re.search('"score":.*', result.stderr)[0]

    ranked = replayed(*flags, "--rank")
    predictions, scores = replayed(*flags, "--no-rank")
    densities = column(ranked[0], "log_density")
    assert column(predictions, "log_density") == pytest.approx(densities, abs=1e-9)
    assert "hit_rate" in ranked[1]
    assert "hit_rate" not in scores
    run("convert", flags[0], "log.pb", *flags[1:])
    assert replayed("log.pb", "--rank") == ranked
    for place in (["--threads", 2], ["--data-dir", "state"], ["--server", server.address]):
        assert replayed(*flags, "--rank", *place) == ranked


@pytest.mark.parametrize("trail", [0, 3])
def test_what_a_task_has_had_is_left_out_whatever_its_trail(write, summary, trail):
    # Only the newest item is left for the second task, and it has the lowest label.
    rows = [(task, f"i{item}", 50 - item) for item in range(30) for task in "ab"]
    score = summary(write(rows), *FLAGS["squared"], "--trail", trail)["score"]
    assert (score["hit_rate"], score["ndcg"]) == (0.5, 0.5)


def test_an_event_is_ranked_before_it_is_learned(write, summary):
    # Each item is new, and is then chosen by another task that has had all the others.
    rows = [(task, f"i{item}") for item in range(30) for task in "ab"]
    result = summary(write(rows), "--loss", "choice")
    assert (result["score"]["hit_rate"], result["score"]["ndcg"]) == (0.5, 0.5)
    # One row late, the item is not yet known to the second task either.
    assert summary("log.csv", "--loss", "choice", "--delay", 1)["score"]["hit_rate"] == 0
    few = summary("log.csv", "--loss", "choice", "--shots", 5)
    assert (few["score"]["events"], few["score"]["hit_rate"]) == (50, 0)


def test_a_recordings_other_changes_reach_both_lists(start, run, summary):
    server, web = start("--record", "log.pb")
    web.call("CreateModel", {"options": {"items": {}}})

    def rows(task, *items):
        count = len(items)
        return {"task": task, "rows": {"items": items, "labels": [1] * count, "times": [5] * count}}

    web.call("UpdateItems", {"items": [{"item": "given"}]})
    web.call("Observe", rows("a", "given", "retired", "retracted"))  # A hit, and two unknown.
    web.call("Observe", rows("b", "forgotten"))
    web.call("UpdateItems", {"items": [{"item": "retired", "retired": True}]})
    web.call("Retract", rows("a", "retracted"))
    web.call("ForgetTask", {"task": "b"})
    web.call("Observe", rows("c", "retired", "retracted", "forgotten"))
    web.call("Observe", rows("b", "forgotten"))  # A hit, and no repeat.
    server.stop()
    for flags in ([], ["--compare"], ["--since", 0]):
        result = summary("log.pb", "--rank", *flags)
        score, ranking = result["score"], result["ranking"]
        assert (score["events"], score["hit_rate"], score["popularity"]["hit_rate"]) == (
            8,
            0.25,
            0.25,
        )
        assert (ranking["unknown_item_events"], ranking["repeats"]["events"]) == (6, 0)
        assert ("pooled" in score) == ("--compare" in flags)
    run("convert", "log.pb", "copy.pb")
    assert summary("copy.pb", "--rank") == summary("log.pb", "--rank")


def test_choices_are_resumed_and_taken_back(write, run, summary, predictions):
    rows = [row[:2] for row in make_rows(200)]
    whole = column(predictions(write(rows, "whole.csv"), "--loss", "choice"), "log_density")
    lasting = ["--data-dir", "state", "--producer", "p"]
    first = predictions(write(rows[:120]), "--loss", "choice", *lasting)
    # The model's own loss says how the table is read.
    second = run("replay", write(rows), *lasting, "--predictions", "-")
    assert column(first, "log_density") + column(second.stdout, "log_density") == whole
    assert "does not know which items its tasks had had" in second.stderr
    for part, flags in ((rows[150:], []), (rows[100:150], ["--loss", "choice"])):
        assert summary(write(part), "--retract", *lasting[:2], *flags)["retracted_rows"] == 50
    assert summary(*lasting[:2], command="inspect")["retracted_rows"] == 100


def test_the_summary_and_the_report_of_choices(write, run, summary, tmp_path):
    flags = [write([row[:2] for row in make_rows(1500, 100, 300)]), "--loss", "choice"]
    score = summary(*flags)["score"]
    result = run("replay", *flags, "--report", "report.html")
    page = (tmp_path / "report.html").read_text()
    rates = [side[key] for side in (score, score["popularity"]) for key in ("hit_rate", "ndcg")]
    cells = ["all", f"{score['events']:,}", *(f"{rate:.4f}" for rate in rates)]
    assert cells in [line.split() for line in result.stdout.splitlines()]
    assert "".join(f"<td>{cell}</td>" for cell in cells) in page
    assert f"next item {score['hit_rate']:.1%} of the time" in re.search("<h1>.*</h1>", page)[0]
    assert "Hit rate by history" in page
    assert result.stderr == ""
    for text in (result.stdout, page.split("</style>")[1]):
        assert not re.search(
            r"\b(nan|inf|pooled|isolation|baselines?|Calibration|Correlations)\b", text
        )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rank"], "--rank needs a log with items"),
        (["--item", "item", "--rank", "--no-rank"], "not both"),
        (["--factors", 4], "--factors needs --item"),
        (["--item", "item", "--factors", 65], "from 0 to 64"),
    ],
)
def test_flags_that_cannot_work_are_refused(write, run, flags, words):
    result = run("replay", write(make_rows(9)), "--ignore", "item", *flags, check=False)
    assert result.returncode == 1
    assert words in result.stderr
