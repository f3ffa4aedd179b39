"""`evaluate`, against direct calculations and simulated logs whose truth is known."""

import gzip
import itertools
import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

ESTIMATORS = ("ips", "snips", "doubly_robust")
MEANS = np.array([0.2, 0.3, 0.4, 0.7])
ODDS = np.array([0.5, 0.25, 0.15, 0.1])


def shown(seed=0, rows=1000, users=100, means=MEANS, odds=ODDS, spread=0.15):
    """Clicks. Each user adds up to `spread` to their chance, and 0 on average."""
    random = np.random.default_rng(seed)
    task = random.integers(users, size=rows)
    item = random.choice(len(odds), rows, p=odds)
    y = random.binomial(1, means[item] + random.uniform(-spread, spread, users)[task])
    return pd.DataFrame({"task": task, "item": item, "y": y, "propensity": odds[item]})


@pytest.fixture
def evaluate(run, tmp_path):
    def evaluate(log, policy, *flags):
        """The JSON, with the rows of --decisions."""
        log.to_csv(tmp_path / "shown.csv", index=False)
        outputs = ("--json", "--decisions", "decisions.csv")
        result = json.loads(
            run("evaluate", "shown.csv", "--policy", policy, *outputs, *flags).stdout
        )
        return result | {"decisions": pd.read_csv(tmp_path / "decisions.csv")}

    return evaluate


def covers(estimate, truth):
    return estimate["interval"][0] <= truth <= estimate["interval"][1]


def width(estimate):
    return estimate["interval"][1] - estimate["interval"][0]


def test_uniform_equals_the_direct_calculation(evaluate):
    log = shown()
    # It counts among the items from the first row on.
    log.loc[len(log)] = [1, 99, 1, 0.05]
    log["times"] = np.arange(len(log)) % 3 + 0.5
    result = evaluate(log, "uniform", "--weight", "times")
    w = 1 / 5 / log.propensity * log.times
    estimates = result["estimates"]
    assert estimates["ips"]["value"] == pytest.approx((w * log.y).sum() / log.times.sum(), 1e-12)
    assert estimates["snips"]["value"] == pytest.approx((w * log.y).sum() / w.sum(), 1e-12)
    assert result["logging"]["value"] == pytest.approx(np.average(log.y, weights=log.times))
    assert result["effective_sample_size"] == pytest.approx(w.sum() ** 2 / (w**2).sum())
    assert result["difference"]["value"] == pytest.approx(
        estimates["doubly_robust"]["value"] - result["logging"]["value"]
    )


def test_a_pipe_and_a_compressed_file_need_no_task_column(run, tmp_path):
    text = shown().drop(columns="task").to_csv(index=False)
    (tmp_path / "shown.csv.gz").write_bytes(gzip.compress(text.encode()))
    piped = run("evaluate", "-", "--policy", "uniform", stdin=text).stdout
    assert piped == run("evaluate", "shown.csv.gz", "--policy", "uniform").stdout
    assert "1,000 rows, 4 items" in piped
    assert "take rows to be independent" in piped


@pytest.mark.slow
def test_intervals_cover_the_truth_when_users_return(evaluate):
    # Users differ so much that intervals over rows would cover in about 70% of the logs.
    means = np.array([0.45, 0.5, 0.55, 0.55])
    logs = (shown(seed, 600, 30, means, spread=0.45) for seed in range(100))
    quick = ("--prior", "diagonal", "--factors", 0)
    results = [evaluate(log, "uniform", *quick)["estimates"] for log in logs]
    for name in ESTIMATORS:
        # At a true 95%, under 89 of 100 has a chance of 0.4%.
        assert 89 <= sum(covers(result[name], means.mean()) for result in results) <= 99
    assert np.mean([width(r["doubly_robust"]) / width(r["ips"]) for r in results]) < 1


def test_an_interval_allows_for_clicks_that_did_not_come(evaluate):
    log = shown().drop(columns="task").assign(y=0, propensity=0.25)
    result = evaluate(log, "uniform")
    # Wilson's, for none of 1,000.
    assert result["estimates"]["ips"]["interval"] == pytest.approx([0, 1.96**2 / 1000], rel=0.01)
    assert "same reward" in result["warnings"][0]


@pytest.mark.parametrize("policy", ["mean", "thompson"])
def test_a_learning_policy_is_worth_what_its_choices_are(evaluate, policy):
    log = shown(rows=2000)
    result = evaluate(log, policy, "--loss", "logistic")
    choices = result["decisions"].choice
    assert (choices == 3).mean() > 0.7
    # The items' rates in this very log, which takes its luck out of the comparison.
    truth = log.groupby("item").y.mean()[choices].mean()
    assert all(covers(result["estimates"][name], truth) for name in ESTIMATORS)
    assert (result["verdict"], result["warnings"]) == ("better", [])


def test_a_worse_policy_and_the_logs_own_are_told_apart(evaluate):
    assert evaluate(shown(rows=3000, odds=ODDS[::-1]), "uniform")["verdict"] == "worse"
    same = evaluate(shown(odds=np.full(4, 0.25)), "uniform")
    assert (same["verdict"], same["warnings"]) == ("unclear", [])
    assert "the policy that wrote the log" in same["answer"]
    assert same["estimates"]["ips"]["interval"] == pytest.approx(same["logging"]["interval"])


def test_a_decision_has_seen_neither_its_row_nor_later_ones(evaluate):
    log = shown(rows=300)
    changed = log.copy()
    changed.loc[200:, "y"] = 1 - log.y[200:]
    columns = ["choice", "probability", "item_mean", "policy_mean"]
    before, after = (evaluate(each, "mean")["decisions"][columns] for each in (log, changed))
    assert before[:201].equals(after[:201])
    assert not before[201:203].equals(after[201:203])


def test_a_learning_policy_has_only_the_items_of_earlier_rows_and_splits_ties(evaluate):
    log = pd.DataFrame({"item": list("abacab"), "y": 1.5, "propensity": 1 / 3})
    result = evaluate(log, "mean", "--no-item-effects")
    assert list(result["decisions"].probability) == pytest.approx(
        [1 / 3, 0, 1 / 2, 0, 1 / 3, 1 / 3]
    )


def test_the_policy_follows_the_occasion(evaluate):
    log = shown(rows=4000, odds=np.full(4, 0.25)).drop(columns="task")
    random = np.random.default_rng(1)
    log["device"] = random.integers(4, size=len(log))
    log["y"] = random.binomial(1, np.where(log.device == log["item"], 0.6, 0.2))
    result = evaluate(log, "mean", "--shared", "device", "--loss", "logistic")
    truth = np.where(result["decisions"].choice == log.device, 0.6, 0.2).mean()
    assert truth > 0.5
    assert covers(result["estimates"]["doubly_robust"], truth)


def test_slots_and_exploration_match_an_enumeration_of_lists(evaluate):
    random = np.random.default_rng(2)
    items = np.concatenate([random.permutation(5)[:3] for _ in range(300)])
    log = pd.DataFrame({"item": items, "slot": np.arange(900) % 3 + 1, "propensity": 0.2})
    log["y"] = random.normal(-log["item"], 0.1)
    flags = ("--position", "slot", "--exploration", 0.3)
    result = evaluate(log, "mean", *flags)
    odds = np.zeros((3, 5))
    for order in itertools.permutations(range(5), 3):
        chance = 1
        for slot, item in enumerate(order):
            chance *= 0.3 / (5 - slot) + 0.7 * (item == min({*range(5)} - {*order[:slot]}))
        odds[range(3), order] += chance
    late = result["decisions"][450:]
    assert list(late.probability) == pytest.approx(list(odds[log.slot - 1, items][450:]))
    by_slot = late.policy_mean.groupby(log.slot).mean()
    assert list(by_slot) == pytest.approx(list(-odds @ range(5)), abs=0.05)
    assert (
        evaluate(log.assign(slot=log.slot - 1), "mean", *flags)["estimates"] == result["estimates"]
    )
    # A list is decided before any of it is learned.
    log.loc[6, "y"] = 3
    assert (
        evaluate(log, "mean", *flags)["decisions"]
        .item_mean[:9]
        .equals(result["decisions"].item_mean[:9])
    )


def test_a_column_of_the_item_is_left_out(evaluate):
    log = shown(rows=400)
    result = evaluate(log.assign(price=MEANS[log["item"]]), "uniform", "--loss", "logistic")
    assert any('left out "price"' in note for note in result["notes"])
    assert result["decisions"].equals(
        evaluate(log.assign(price=0), "uniform", "--loss", "logistic")["decisions"]
    )


def test_a_column_of_the_item_may_change(evaluate):
    log = shown(rows=600)
    price = 10 * MEANS[log["item"]] + (log.index >= 300)
    result = evaluate(log.assign(price=price, day=log.index // 100), "mean")
    assert result["features"] == ["day"]
    assert covers(result["estimates"]["doubly_robust"], MEANS.max())


@pytest.mark.parametrize("exploration", [1, 0.1])
def test_a_narrow_column_is_paired_with_the_item(evaluate, run, exploration):
    """Each device has its own best item. A log that mostly knows that makes it no item's column."""
    random = np.random.default_rng(0)
    device, other = random.integers(4, size=(2, 3000))
    item = np.where(random.random(3000) < exploration, other, device)
    columns = {
        "task": random.integers(100, size=3000),
        "item": item,
        "y": random.binomial(1, 0.1 + 0.6 * (item == device)),
        "propensity": exploration / 4 + (1 - exploration) * (item == device),
        "device": np.array(list("abcd"))[device],
        "price": item + 0.5,
    }
    result = evaluate(pd.DataFrame(columns), "mean", "--categorical", "device")
    assert result["shared"] == result["features"] == ["device"]
    assert result["estimates"]["doubly_robust"]["value"] == pytest.approx(0.7, abs=0.08)
    assert "pass --shared device --ignore price" in run("evaluate", "shown.csv").stdout


def with_propensity(log, row, value):
    return log.assign(propensity=log.propensity.astype(object).mask(log.index == row, value))


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (shown(odds=np.array([0.97, 0.01, 0.01, 0.01])), "Poor overlap: the log seldom shows"),
        (with_propensity(shown(), 500, 1e-4), "Poor overlap: row 502 alone carries"),
        (shown().assign(propensity=1), "weights average 0.25"),
        (shown(means=np.full(4, 0.004), spread=0), "Too few rewards"),
        (shown(users=4), "Too few tasks"),
        (shown(rows=1), "Too few rows"),
    ],
)
def test_a_log_that_cannot_tell_says_so_everywhere(evaluate, run, tmp_path, log, words):
    result = evaluate(log, "uniform")
    assert result["verdict"] == "unclear"
    assert any(words in warning for warning in result["warnings"])
    text = run("evaluate", "shown.csv", "--policy", "uniform", "--report", "report.html").stdout
    for form in (text, unescape((tmp_path / "report.html").read_text())):
        assert words in form
        assert "This log cannot tell" in form
        assert not re.search(r"\b(nan|inf)\b", form)


@pytest.mark.parametrize("value", [0, -0.1, 1.01, "", "NA", "often"])
def test_a_bad_propensity_is_refused_by_row(run, tmp_path, value):
    text = with_propensity(shown(rows=20), 7, value).to_csv(index=False)
    result = run("evaluate", "-", "--report", "report.html", stdin=text, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert 'row 9, column "propensity"' in result.stderr
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--propensity", "p"], 'no column "p" for --propensity'),
        (["--exploration", 2], "not a probability"),
        (["--draws", 5], "is for --policy thompson"),
        (["--loss", "choice"], "no reward"),
        (["--position", "half"], 'row 2, column "half": "0.5" is not a position'),
        (["--position", "far"], "only 4 items"),
    ],
)
def test_a_mistake_is_named(run, flags, words):
    text = shown(rows=50).assign(half=0.5, far=10).to_csv(index=False)
    result = run("evaluate", "-", *flags, stdin=text, check=False)
    assert result.returncode == 1
    assert words in result.stderr


def test_too_much_work_is_refused_while_reading(run):
    text = "item,y,propensity\n" + "".join(f"{i},1,0.5\n" for i in range(6000))
    result = run("evaluate", "-", "--policy", "thompson", "--draws", 1000, stdin=text, check=False)
    assert "pass the limit of 20,000,000,000 scores; lower --draws" in result.stderr


def test_the_report_has_the_answer_and_keeps_text_as_text(run, tmp_path):
    log = shown(rows=2000)
    log.assign(**{"<b>price": log["item"] + 0.5}).to_csv(tmp_path / "<i>.csv", index=False)
    run("evaluate", "<i>.csv", "--report", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert re.search("<h1>(.*?)</h1>", page)[1].startswith("Yes:")
    assert {"Estimates", "Side by side", "Overlap"} <= set(re.findall("<h2>(.*?)</h2>", page))
    assert "&lt;b&gt;price" in page
    assert "<i>.csv" not in page
