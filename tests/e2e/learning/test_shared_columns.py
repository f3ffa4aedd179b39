"""Shared columns and their pairs, against planted effects and batch fits."""

import numpy as np
import pandas as pd
import pytest

import priorstream

SIZES = {"site": 60, "ad": 300, "hour": 20}
SDS = {"site": 0.8, "ad": 0.4, "hour": 0.0}


def planted(seed, rows, pair_sd=0.0, sizes=SIZES):
    """Columns with Zipf weights, and each row's sum of effects."""
    random = np.random.default_rng(seed)
    ids, score = {}, np.zeros(rows)
    for name, size in sizes.items():
        weights = 1 / np.arange(1, size + 1)
        ids[name] = random.choice(size, rows, p=weights / weights.sum())
        score += random.normal(0, SDS.get(name, 0), size)[ids[name]]
    score += random.normal(0, pair_sd, (sizes["site"], sizes["hour"]))[ids["site"], ids["hour"]]
    return "v" + pd.DataFrame(ids).astype(str), score, random


def groups(client, model="default"):
    return {"*".join(group.columns): group for group in client.get_prior(model=model).shared}


def learn(client, frame, y, tasks=None, **arguments):
    return client.observe_many(tasks, frame, y, progress=False, **arguments)


def test_effects_and_their_variances_match_a_batch_fit(client):
    frame, score, random = planted(1, 12_000)
    y = 50 + 10 * (score + random.normal(0, 0.5, len(score)))
    client.create_model(shared=frame.columns, pairs="none")
    learn(client, frame[:10_000], y[:10_000])

    # The exact posterior, given the true variances.
    design = pd.get_dummies(frame, dtype=float)
    prior = np.array([(10 * SDS[name.split("_")[0]]) ** 2 + 1e-9 for name in design] + [1e6])
    x = np.column_stack([design, np.ones(len(design))])
    covariance = np.linalg.inv(x[:10_000].T @ x[:10_000] / 25 + np.diag(1 / prior))
    mean = x[10_000:] @ covariance @ x[:10_000].T @ y[:10_000] / 25

    ours = client.predict("all", frame[10_000:])
    errors = y[10_000:] - ours.mean
    assert np.mean(errors**2) < 1.04 * np.mean((y[10_000:] - mean) ** 2)
    assert np.mean((errors / ours.sd) ** 2) == pytest.approx(1, abs=0.12)
    spreads = {name: group.variance**0.5 for name, group in groups(client).items()}
    assert spreads["site"] == pytest.approx(8, rel=0.35)
    assert spreads["ad"] == pytest.approx(4, rel=0.25)
    assert spreads["hour"] < 1.5


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "negative-binomial"])
@pytest.mark.parametrize("beside", ["nothing", "tasks and items"])
def test_every_loss_finds_most_of_what_was_planted(replay, loss, beside):
    frame, score, random = planted(2, 12_000, pair_sd=0.5)
    flags = ("--loss", loss, "--shared", ",".join(SIZES))
    if beside != "nothing":
        frame["task"], frame["item"] = (random.integers(n, size=len(frame)) for n in (200, 30))
        score += random.normal(0, 0.4, 200)[frame.task] + random.normal(0, 0.4, 30)[frame.item]
        flags += ("--item", "item")
    truth = {"squared": score, "logistic": 1 / (1 + np.exp(-score))}.get(loss, np.exp(score))
    frame["y"] = {
        "squared": lambda: truth + random.normal(size=len(truth)),
        "logistic": lambda: random.binomial(1, truth),
        "poisson": lambda: random.poisson(truth),
        "negative-binomial": lambda: random.poisson(truth * random.gamma(4, 0.25, len(truth))),
    }[loss]()
    late = replay(frame, *flags)[8000:]
    link = {"squared": lambda m: m, "logistic": lambda m: np.log(m / (1 - m))}.get(loss, np.log)
    missed = np.mean((link(late["mean"]) - score[8000:]) ** 2) / score.var()
    assert missed < (0.3 if loss == "logistic" else 0.15)
    assert late["mean"].mean() == pytest.approx(late.y.mean(), abs=0.05 * late.y.std())


@pytest.mark.slow
def test_pairs_that_do_not_pay_stop_taking_memory(client):
    sizes = SIZES | {"city": 2000, "app": 2000}
    frame, score, random = planted(3, 60_000, pair_sd=0.7, sizes=sizes)
    y = random.binomial(1, 1 / (1 + np.exp(-score)))
    client.create_model(loss="logistic", shared=frame.columns)
    learn(client, frame[:30_000], y[:30_000])
    before = client.stats().models[0].shared
    learn(client, frame[30_000:], y[30_000:])
    awake = [name for name, group in groups(client).items() if not group.dormant]
    assert set(awake) == {*sizes, "hour*site"}
    assert set(awake[:3]) == {"site", "ad", "hour*site"}
    after = client.stats().models[0].shared
    assert (after.bytes, after.evicted_values) == (before.bytes, 0)


@pytest.mark.slow
def test_a_dormant_pair_that_comes_to_pay_is_found(replay):
    random = np.random.default_rng(4)
    a, b = random.integers(6, size=(2, 250_000))
    pair = np.where(np.arange(len(a)) < 30_000, 0, 1 - 2 * ((a + b) % 2))
    frame = pd.DataFrame({"a": a, "b": b, "y": pair + random.normal(size=len(a))})
    errors = (frame.y - replay(frame, "--shared", "a,b")["mean"]) ** 2
    assert errors[40_000:60_000].mean() > 1.9
    assert errors[-20_000:].mean() < 1.3


def test_past_the_budget_the_rarest_values_go(client):
    random = np.random.default_rng(5)
    rows = 12_000
    common = random.integers(40, size=rows)
    once = random.random(rows) < 0.6
    frame = pd.DataFrame({"id": np.where(once, 1000 + np.arange(rows), common)})
    y = np.where(once, 0, common % 2 * 4 - 2) + random.normal(size=rows)
    client.create_model(shared=["id"], shared_memory=65536)
    learn(client, frame, y)
    memory = client.stats().models[0].shared
    assert memory.bytes <= memory.budget_bytes == 65536
    # The first eight rows only set the units.
    assert memory.values + memory.evicted_values == frame.id[8:].nunique() > 10 * memory.values
    known = client.predict("all", pd.DataFrame({"id": range(40)}))
    assert known.mean == pytest.approx(np.arange(40) % 2 * 4 - 2, abs=0.4)
    assert not known.unknown_features


def test_no_live_row_is_refused_for_one_more_category(client):
    random = np.random.default_rng(6)
    rows = 5000
    task, hour = random.integers(100, size=rows), random.integers(12, size=rows)
    ids = random.integers(700, size=(3, rows))
    y = random.normal(size=700)[ids[0]] + random.normal(0, 0.3, rows)
    # The wide columns take all the room before the narrow one comes.
    named = [
        {name: f"v{v}" for name, v in zip("abc", ids[:, i], strict=True)}
        | ({"hour": f"h{hour[i]}"} if i > 50 else {})
        for i in range(rows)
    ]
    client.create_model()
    predictions = learn(client, named, y, task)
    assert np.mean((y - predictions.mean)[-1000:] ** 2) < 0.25
    features = client.get_prior().prior.features
    assert {f"hour=h{h}" for h in range(12)} < set(features)
    assert len(features) == 1 + 64 + 12
    # One was learned with features alone, and one before its hour was a feature.
    for row in (0, 60):
        left = client.get_task(task[row]).rows - 1
        assert client.retract(task[row], named[row], y[row]) == left


def test_ever_new_columns_are_not_refused_either(client):
    client.create_model(pairs="none", own_values=1)
    client.observe("t", [{f"key{i}": "yes"} for i in range(600)], np.arange(600) % 2)
    assert len(groups(client)) == 257
    assert groups(client)["(others)"].values == 600 - 2 - 256


def test_each_value_of_a_list_counts_once(client):
    random = np.random.default_rng(7)
    effects = random.normal(size=15)
    tags = [random.choice(15, random.integers(4), replace=False) for _ in range(4000)]
    y = np.array([effects[some].sum() for some in tags]) + random.normal(0, 0.5, len(tags))
    client.create_model()
    client.observe("t", [{"tags": [f"t{tag}" for tag in some]} for some in tags], y)
    asked = [["t1", "t2"], ["t2", "t1", "t2"], ["t3"], [], ["new"]]
    predicted = client.predict("t", [{"tags": some} for some in asked])
    assert predicted.mean[0] == predicted.mean[1]
    assert predicted.mean[:4] == pytest.approx([*[effects[1:3].sum()] * 2, effects[3], 0], abs=0.15)
    assert list(predicted.unknown_features) == ["tags=new"]


@pytest.mark.slow
def test_rare_clicks_are_predicted_at_their_rate(replay):
    frame, score, random = planted(8, 200_000)
    chance = 0.001 * np.exp(score)
    frame["y"] = random.binomial(1, chance)
    late = replay(frame, "--loss", "logistic")[100_000:]
    assert late["mean"].sum() == pytest.approx(chance[100_000:].sum(), rel=0.2)
    assert np.corrcoef(late["mean"], chance[100_000:])[0, 1] > 0.6


def test_totals_teach_what_their_rows_would(replay):
    frame, score, random = planted(9, 3000)
    chance = 1 / (1 + np.exp(3 - score))
    clicks = random.binomial(200, chance).clip(1)
    totals = frame.loc[frame.index.repeat(2)].reset_index(drop=True)
    totals["y"], totals["n"] = [1, 0] * 3000, np.column_stack([clicks, 200 - clicks]).ravel()
    predicted = replay(totals, "--loss", "logistic", "--weight", "n")["mean"][4000::2]
    assert np.median(np.abs(predicted / chance[2000:] - 1)) < 0.1


def test_units_and_the_order_of_columns_change_nothing(replay):
    frame, score, random = planted(10, 3000, pair_sd=0.5)
    frame["y"] = score + random.normal(size=len(score))

    # One family, since `auto` weighs its candidates by the first rows too, which have no units.
    def means(table):
        return replay(table, "--prior", "gaussian")["mean"]

    plain = means(frame)
    assert means(frame[frame.columns[::-1]]).equals(plain)
    scaled = means(frame.assign(y=1e6 + 1000 * frame.y))
    assert ((scaled - 1e6) / 1000 - plain)[1:].abs().max() < 1e-5


@pytest.mark.parametrize("verb", ["forget", "retract"])
def test_rows_that_are_taken_back_leave_the_effects(client, verb):
    frame, score, random = planted(11, 6000, pair_sd=0.5)
    y, tasks = score + random.normal(0, 0.5, 6000), random.integers(100, size=6000)
    bad = frame[:40].assign(site="v30", ad=["v200", "unseen"] * 20)
    bad_y = np.tile([2.5, -2.5], 20)
    for model in ("clean", "mended"):
        client.create_model(model, shared=frame.columns)
        learn(client, frame, y, tasks, model=model)

    def gap():
        clean, mended = (client.predict("new", bad, model=m) for m in ("clean", "mended"))
        return np.max(np.abs(mended.mean - clean.mean) / clean.sd)

    client.observe("bot", bad, bad_y, model="mended")
    assert gap() > 0.5
    if verb == "forget":
        assert client.forget("bot", model="mended").rows_left_in_items == 0
    else:
        with pytest.raises(priorstream.NotFoundError):
            client.retract("bot", bad[:1].assign(hour="other"), bad_y[:1], model="mended")
        assert client.retract("bot", bad, bad_y, model="mended") == 0
    assert gap() < 0.1
    assert len({model.shared.values for model in client.stats().models}) == 1


def test_a_bot_does_not_decide_an_effect_and_is_forgotten_whole(client):
    frame, score, random = planted(12, 20_000)
    y, tasks = score + random.normal(size=20_000), random.integers(1000, size=20_000)
    client.create_model(shared=frame.columns)
    learn(client, frame, y, tasks)
    probe = frame[:2].assign(site=["v0", "v1"], ad="v0", hour="v0")
    before = np.diff(client.predict("new", probe).mean)
    learn(client, pd.concat([probe] * 5000), [-2, 2] * 5000, ["bot"] * 10_000)
    assert np.diff(client.predict("new", probe).mean) == pytest.approx(before, abs=1)
    assert np.diff(client.predict("new", probe).mean) != pytest.approx(before, abs=0.2)
    assert client.forget("bot").rows_left_in_items == 0
    assert np.diff(client.predict("new", probe).mean) == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("honest", [True, False])
def test_the_id_of_all_guests_teaches_the_effects_and_a_bot_does_not(replay, honest):
    frame, score, random = planted(15, 20_000, sizes=SIZES | {"ad": 3000})
    many = (random.random(20_000) < 0.9) & (np.arange(20_000) > 2000)
    frame["task"] = np.where(many, 500, random.integers(500, size=20_000))
    frame["y"] = score + random.normal(0, 0.3, 20_000)
    if not honest:
        frame.loc[many, "y"] = random.permutation(frame.y[many])

    def error(rows, *flags):
        predictions = replay(rows, "--shared", ",".join(SIZES), *flags)
        return ((predictions.y - predictions["mean"]) ** 2)[predictions.task < 500][-1000:].mean()

    best = error(frame, "--tails", "normal") if honest else error(frame[~many])
    assert error(frame) < 1.15 * best


def test_a_long_task_is_forgotten_though_its_entries_changed_hands(client):
    random = np.random.default_rng(16)
    ids = np.r_[1000 + np.arange(1500), random.integers(40, size=3000)]
    client.create_model(shared=["id"], shared_memory=65536, trail=64)
    learn(client, pd.DataFrame({"id": ids}), ids % 2 + random.normal(size=len(ids)))
    assert client.forget("all").rows_left_in_items == 0
    assert client.stats().models[0].shared.values == 0


@pytest.fixture
def shop(client):
    """Each country likes its own items, and a brand adds to each of its items."""
    random = np.random.default_rng(13)
    rows, items = 12_000, 400
    item, country = random.integers(items, size=rows), random.integers(4, size=rows)
    y = 2.0 * (item % 4 == country) + 0.2 * (item % 7) + random.normal(0, 0.5, rows)
    frame = pd.DataFrame({"country": country, "brand": item % 7})
    client.create_model(items=True, shared=frame.columns)
    client.update_items(range(items + 7), [{"brand": str(i % 7)} for i in range(items + 7)])
    learn(client, frame, y, random.integers(300, size=rows), items=item)
    return pd.DataFrame({"brand": np.arange(items + 7) % 7})


def test_recommend_has_the_occasion_and_the_catalogues_values(client, shop):
    for country in range(4):
        occasion = {"country": str(country)}
        best = client.recommend("new", features=occasion, attributes={"country": "9"}, parts=True)
        assert all(int(item) % 4 == country for item in best.items)
        scan = client.rank("new", shop.assign(country=country), items=shop.index, k=10)
        assert list(best.items) == [str(i) for i in scan.indices]
        assert best.scores == pytest.approx(scan.scores)
        parts = best.parts.to_frame()
        assert parts.sum(axis=1).to_numpy() == pytest.approx(best.scores)
        assert parts.filter(like="country*item").min(axis=None) > 0.8


def test_thompson_sampling_draws_the_effects(client):
    frame, score, random = planted(14, 3000)
    client.create_model(shared=frame.columns, pairs="none", noise="shared", tails="normal")
    learn(client, frame, score + random.normal(0, 0.5, 3000))
    rows = pd.DataFrame({"site": "new", "ad": ["v0", "one", "other", "other"], "hour": "v0"})
    draws = np.zeros((400, 4))
    for seed, draw in enumerate(draws):
        ranked = client.rank("all", rows, policy="thompson", seed=seed)
        draw[ranked.indices] = ranked.scores
    variance = client.predict("all", rows).sd ** 2 - client.get_prior().prior.noise_variance
    assert draws.var(axis=0) == pytest.approx(variance, rel=0.25)
    # The site is the same for all, so only the ads are drawn apart.
    assert np.var(draws[:, 1] - draws[:, 2]) == pytest.approx(
        2 * (variance[1] - variance[0]), rel=0.25
    )
    assert (draws[:, 2] == draws[:, 3]).all()


def test_http_takes_shared_values_and_lists(start):
    _, web = start()
    web.call("CreateModel", {"options": {"shared": {"columns": ["site", "ad"]}}})
    rows = {
        "labels": list(range(20)),
        "shared": [["news", f"ad{i % 3}"] for i in range(20)],
        "named": [{"lists": {"tags": ["a", "b"]}}, {"lists": {"tags": {"values": ["c"]}}}] * 10,
    }
    web.call("Observe", {"task": "t", "rows": rows})
    values = {" ".join(g["columns"]): int(g["values"]) for g in web.call("GetPrior")["shared"]}
    assert (values["site"], values["ad"], values["tags"], values["ad tags"]) == (1, 3, 3, 9)


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ({"shared": {"columns": ["a", "a"]}}, None, '"a" twice'),
        ({"shared": {"columns": ["a=b"]}}, None, "a column's name has no"),
        ({"shared": {"memory_bytes": 100}}, None, "shared.memory_bytes = 100 is outside"),
        ({"shared": {"columns": ["a"]}, "loss": {"choice": {}}}, None, "shared columns are for"),
        ({}, {"shared": ["x"]}, "without shared.columns"),
        ({"shared": {"columns": ["a", "b"]}}, {"shared": ["x"]}, "1 rows of 2 need 2"),
        ({"shared": {"columns": ["a"]}}, {"shared": ["x" * 20_000]}, '"a") has a value of'),
        ({"shared": {"columns": ["a"]}}, {"named": [{"numbers": {"a": 17}}]}, "value as text"),
        ({}, {"named": [{"lists": {"t": ["x"] * 5000}}]}, "has 5000 values, and the limit"),
        ({"shared": {"own_values": 0}}, {"named": [{"lists": {"t": ["x"]}}]}, "needs shared"),
    ],
)
def test_bad_input_is_refused_by_name(start, options, rows, cause):
    _, web = start()
    status, reply = web.post("CreateModel", {"options": options})
    if rows is not None:
        status, reply = web.post("Observe", {"task": "t", "rows": {"labels": [1], **rows}})
        assert web.rows() == 0
    assert status == 400
    assert cause in reply["message"]
