"""How well the prior is learned, on simulated streams with default flags."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from streams import linear_stream, squared_error

pytestmark = pytest.mark.slow

KINDS = [("identical", 5), ("low-rank", 5), ("rare", 5), ("spread", 20)]


def simulate(run, kind, tasks, rows, features, *flags):
    sizes = ["--tasks", tasks, "--rows", rows, "--features", features]
    run("simulate", "s.pb", "--kind", kind, *sizes, "--true-prior", "truth.json", *flags)
    return "s.pb"


@pytest.mark.parametrize(("kind", "rows"), KINDS)
def test_regret_and_coverage(run, replay, record_property, kind, rows):
    regret = replay.regret(simulate(run, kind, 16000, rows, 11), rows, 1000)
    coverage = replay.summary["score"]["coverage"]
    record_property("figures", f"regret {regret:.0f}, coverage {coverage:.4f}")
    assert regret <= 250
    assert 0.88 <= coverage <= 0.92


def test_interleaved_tasks_are_learned_as_well(run, replay):
    stream = simulate(run, "spread", 3000, 20, 5, "--interleave", 3000)
    assert replay.regret(stream, 20, 1000) < 60


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_noise_does_not_collapse_on_few_short_tasks(run, replay, seed):
    regret = replay.regret(simulate(run, "spread", 40, 5, 11, "--seed", seed), 5, 5)
    assert replay.summary["prior"]["noise_variance"] > 0.3
    assert regret / 35 < 2


def test_constant_duplicated_and_rare_features_do_no_harm(replay, record_property):
    plain = linear_stream(1, 8000, 10)
    rare = (np.arange(len(plain)) % 10000 == 7000).astype(float)
    before = replay(plain)
    for extra in [
        {"same": 3.0},
        {"twin": plain.x0},
        {"rare": rare},
        {"early": np.roll(rare, -6900)},
    ]:
        after = replay(plain.assign(**extra))
        record_property(next(iter(extra)), squared_error(after) / squared_error(before))
        assert squared_error(after) == pytest.approx(squared_error(before), rel=0.002)
        assert after.log_density.sum() > before.log_density.sum() - 40


@pytest.mark.parametrize("column", ["y", "x1"])
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e6), (3600, 1.7e9)])
def test_units_do_not_matter(replay, record_property, column, scale, shift):
    stream = linear_stream(2, 1500, 8)
    expected = squared_error(replay(stream)[8:])
    stream[column] = scale * stream[column] + shift
    error = squared_error(replay(stream)[8:]) / (scale**2 if column == "y" else 1)
    record_property("change", error / expected - 1)
    assert error == pytest.approx(expected, rel=0.01)


def test_a_time_that_leaps_between_the_first_tasks_gives_no_wild_prediction(replay):
    stream = linear_stream(3, 300, 10)
    stream["when"] = 1.7e9 + 86400 * stream.task + np.tile(np.arange(10), 300)
    assert replay(stream)["mean"].abs().max() < 15


def clusters_found(run, replay, clusters, seed):
    stream = simulate(run, "clusters", 10000, 5, 8, "--clusters", clusters, "--seed", seed)
    regret = replay.regret(stream, 5, 5000, "--prior", "mixture") / 5000
    return len(replay.summary["prior"]["components"]), regret


def test_four_clusters_are_found(run, replay, record_property):
    found = []
    for seed in range(1, 11):
        components, regret = clusters_found(run, replay, 4, seed)
        found.append(
            (components, round(regret, 4), round(replay.regret("s.pb", 5, 5000) / 5000, 4))
        )
    record_property("figures", found)
    assert sum(k == 4 and max(regrets) < 0.05 for k, *regrets in found) >= 9


@pytest.mark.parametrize("seed", range(1, 4))
def test_one_cluster_is_one_component(run, replay, seed):
    assert clusters_found(run, replay, 1, seed)[0] == 1


def test_a_given_number_of_components_is_fitted(run, replay):
    stream = simulate(run, "clusters", 10000, 5, 8)
    assert replay.regret(stream, 5, 5000, "--prior", "mixture", "--components", 4) / 5000 < 0.05
    assert len(replay.summary["prior"]["components"]) == 4


@pytest.mark.parametrize("prior", ["mixture", "auto"])
def test_a_late_cluster_is_found(replay, prior):
    random = np.random.default_rng(4)
    centres = 1.5 * random.normal(size=(4, 9))
    cluster = np.concatenate([random.integers(3, size=3000), random.integers(4, size=7000)])
    stream = linear_stream(4, 10000, 5, features=8, spread=0.3, mean=centres[cluster])
    replay(stream, "--prior", prior)
    means = np.array([c["mean"] for c in replay.summary["prior"]["components"]])
    assert len(means) == 4
    assert np.linalg.norm(means - centres[3], axis=1).min() < 0.3


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_other_losses_learn_their_prior(run, replay, tmp_path, loss):
    stream = simulate(run, "spread", 6000, 10, 3, "--loss", loss)
    truth = replay(stream, "--loss", loss, "--prior-file", "truth.json").log_density
    learned = replay(stream, "--loss", loss).log_density
    # For 14 parameters the limit is 14 / 2 * ln 6 = 13 nats.
    assert (truth - learned)[10000:].sum() < 40
    [expected] = json.loads((tmp_path / "truth.json").read_text())["components"]
    [found] = replay.summary["prior"]["components"]
    assert found["mean"] == pytest.approx(expected["mean"], abs=0.05)


@pytest.mark.parametrize("flags", [["3000"], ["3000s", "--time", "time"]])
def test_a_half_life_recovers_from_a_change_of_population(replay, record_property, flags):
    stream = linear_stream(5, 16000, 5, spread=0.3, mean=np.repeat([[1], [-1]], 8000, axis=0))
    lagging = replay(stream, "--prior", "gaussian")
    if "--time" in flags:
        stream["time"] = 1.7e9 + np.arange(len(stream))
    fading = replay(stream, "--prior", "gaussian", "--prior-half-life", *flags)
    before, after = slice(30000, 40000), slice(70000, None)
    record_property(
        "figures", [squared_error(p[s]) for p in (fading, lagging) for s in (before, after)]
    )
    assert squared_error(fading[after]) < 1.05 * squared_error(lagging[before])
    assert squared_error(lagging[after]) > 1.3 * squared_error(lagging[before])


def rating_log(seed, mood_sd, rows=60000, users=400, items=500):
    random = np.random.default_rng(seed)
    user, item = random.integers(users, size=rows), random.integers(items, size=rows)
    moods, mood, keep = mood_sd * random.normal(size=users), np.empty(rows), np.exp(-1 / 15)
    for i, shock in enumerate(random.normal(size=rows) * mood_sd * np.sqrt(1 - keep**2)):
        mood[i] = moods[user[i]] = keep * moods[user[i]] + shock
    level = random.normal(3, 0.5, users)[user]
    effect = random.normal(1, 0.4, users)[user] * random.normal(0, 0.7, items)[item]
    y = level + effect + mood + random.normal(size=rows)
    return pd.DataFrame({"task": user, "y": y, "item": item})


def test_each_item_term_helps_where_it_is_real(replay):
    log = rating_log(6, mood_sd=0.6)
    replay(log, "--item", "item")
    learned = replay.summary["candidates"][0]["parameters"]
    assert learned["mood_variance"] == pytest.approx(0.36, rel=0.3)
    assert learned["mood_life_rows"] == pytest.approx(15, rel=0.4)
    assert learned["item_variance"] == pytest.approx(0.49, rel=0.4)
    # A factor could stand in for the slope.
    plain = ["--item", "item", "--factors", "0"]
    whole = squared_error(replay(log, *plain))
    for flag in ["--no-item-effects", "--no-item-slope", "--no-mood"]:
        assert squared_error(replay(log, *plain, flag)) > 1.02 * whole


def test_a_mood_that_is_not_there_costs_nothing(replay):
    log = rating_log(7, mood_sd=0)
    without = squared_error(replay(log, "--item", "item", "--no-mood"))
    assert squared_error(replay(log, "--item", "item")) < 1.003 * without


def test_items_help_clicks_beside_features(replay):
    log = rating_log(8, mood_sd=0.6, rows=30000)
    log["x"] = np.random.default_rng(8).normal(size=len(log))
    log["y"] = (log.y + log.x > 3).astype(int)
    flags = ["--loss", "logistic"]
    plain = replay(log, *flags, "--ignore", "item").log_density.mean()
    assert replay(log, *flags, "--item", "item").log_density.mean() > plain + 0.03


@pytest.mark.parametrize(("level", "rows"), [(-5, 1), (-5, 5), (-6, 20)])
def test_rare_clicks_are_learned_and_survive_a_refit(client, level, rows):
    random = np.random.default_rng(rows)
    task = np.arange(30000) // rows
    x = random.normal(size=(task.size, 2))
    chance = 1 / (1 + np.exp(-level - 0.7 * random.normal(size=task.size)[task] - x[:, 0]))
    y = random.random(task.size) < chance
    client.create_model(features=["a", "b"], loss="logistic")
    seen, late, unseen = slice(20000), slice(10000, 20000), slice(20000, None)
    predicted = client.observe_many(task[seen], x[seen], y[seen])
    assert predicted.mean[late].mean() == pytest.approx(chance.mean(), rel=0.35)
    rate = y[late].mean()
    assert predicted.loss[late].mean() < -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
    before = client.predict("new", x[unseen], y[unseen]).loss.mean()
    client.refit()
    assert client.predict("new", x[unseen], y[unseen]).loss.mean() < 1.03 * before


def test_the_verdict_does_not_depend_on_the_labels_origin(run, tmp_path):
    outputs = []
    for shift in [0, 1000]:
        stream = linear_stream(9, 300, 10)
        stream.assign(y=stream.y + shift).to_csv(tmp_path / "s.csv", index=False)
        outputs.append(run("replay", "s.csv", "--compare").stdout)
    plain, shifted = (float(re.search(r"is ([\d.]+)% lower", text)[1]) for text in outputs)
    assert shifted == pytest.approx(plain, abs=1)
    assert ["before any label was seen" in text for text in outputs] == [False, True]
