"""Fresh draws, the floor on exploration, and propensities against what really happens."""

import itertools
from collections import Counter

import numpy as np
import pytest

import priorstream

ITEMS = list("abcdef")
LEARNERS = ["features", "sampled", "items", "items-catalogue", "choice", "choice-catalogue"]


def shown(reply):
    return reply.items if hasattr(reply, "items") else reply.indices.tolist()


def make(client, learner):
    """A model that is unsure of six candidates, and a function that lists some of them."""
    if learner in ("features", "sampled"):
        prior = priorstream.Prior.gaussian([0.5, 0], np.eye(2), 1)
        sampled = {"loss": "clipped_squared", "label_range": (-9, 9), "particles": 256}
        options = sampled if learner == "sampled" else {}
        client.create_model(features=["x", "z"], intercept=False, prior=prior, **options)
        # The last two always tie.
        x = np.array([[1, 0], [0, 1], [-1, 0.2], [0.3, -1], [0.7, 0.7], [0.7, 0.7]])
        return lambda **policy: client.rank("t", x, **policy)
    random = np.random.default_rng(1)
    users, items = np.arange(12) // 2, random.choice(ITEMS[:4], 12)
    if learner.startswith("choice"):
        client.create_model(loss="choice")
        client.observe_many(users, items=items)
    else:
        client.create_model(items=True)
        client.observe_many(users, None, random.normal(size=12) + (items == "a"), items=items)
    client.update_items(ITEMS)
    if learner.endswith("catalogue"):
        return lambda **policy: client.recommend("t", **policy)
    # One item is offered twice, and is drawn once.
    return lambda **policy: client.rank("t", items=[*ITEMS[1:], "b"], **policy)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_fresh_draw_is_new_and_its_seed_repeats_it(client, learner):
    ask = make(client, learner)
    policy = {"k": 3, "policy": "thompson", "exploration": 0.3}
    replies = [ask(fresh=True, propensities=True, **policy) for _ in range(12)]
    assert len({reply.seed for reply in replies}) == 12
    assert len({tuple(shown(reply)) for reply in replies}) > 1
    for reply in replies:
        assert 0 < reply.seed < 10**15
        again = ask(seed=reply.seed, propensities=True, **policy)
        assert again.seed == reply.seed
        assert again.to_frame().equals(reply.to_frame())
        assert list(again.to_frame()) == ["score", "propensity", "slot_propensity"]
        plain = ask(seed=reply.seed, **policy)
        assert (shown(plain), list(plain.scores)) == (shown(reply), list(reply.scores))
        assert plain.slot_propensities.size == 0

    with pytest.raises(priorstream.InvalidArgumentError, match="fresh does not go with seed = 7"):
        ask(k=1, fresh=True, seed=7)
    for exploration in (-0.1, 1.5, np.nan):
        with pytest.raises(priorstream.InvalidArgumentError, match=r"exploration = .* \[0, 1\]"):
            ask(k=1, exploration=exploration)


def every_list(order, k, exploration):
    """The probability of each candidate in each slot, by going through all possible lists."""
    chances = Counter()
    for picks in itertools.permutations(order, k):
        left, chance = list(order), 1
        for pick in picks:
            chance *= exploration / len(left) + (1 - exploration) * (pick == left[0])
            left.remove(pick)
        chances.update(dict.fromkeys(enumerate(picks), chance))
    return chances


@pytest.mark.parametrize("learner", LEARNERS)
def test_propensities_are_exact_where_scores_are_not_drawn(client, learner):
    ask = make(client, learner)
    for policy, k, exploration in [
        ("mean", 3, 0),
        ("mean", 4, 0.4),
        ("upper_bound", 6, 0.7),
        ("upper_bound", 2, 1),
    ]:
        whole = ask(k=6, policy=policy)
        scores = dict(zip(shown(whole), whole.scores, strict=True))
        chances = every_list(shown(whole), k, exploration)
        for seed in range(15):
            reply = ask(k=k, policy=policy, exploration=exploration, seed=seed, propensities=True)
            picks = shown(reply)
            assert len(set(picks)) == k
            assert reply.scores == pytest.approx([scores[pick] for pick in picks])
            assert reply.slot_propensities == pytest.approx([chances[p] for p in enumerate(picks)])
            assert reply.propensities == pytest.approx(
                [sum(chances[slot, pick] for slot in range(k)) for pick in picks]
            )


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
def test_propensities_are_how_often_an_item_is_shown(client, learner):
    ask, seeds = make(client, learner), 1500
    for exploration in (0, 0.4):
        policy = {"k": 3, "policy": "thompson", "exploration": exploration}
        counts = Counter()
        for seed in range(seeds):
            counts.update(enumerate(shown(ask(seed=seed, **policy))))
        for seed in range(10):
            reply = ask(seed=seed, propensities=True, **policy)
            for slot, pick in enumerate(shown(reply)):
                listed = sum(counts[other, pick] for other in range(3))
                for stated, count in [
                    (reply.slot_propensities[slot], counts[slot, pick]),
                    (reply.propensities[slot], listed),
                ]:
                    # Four standard errors of the count and the reply's own 1,000 draws together.
                    variance = (stated * (1 - stated) + 0.005) * (1 / seeds + 1 / 1000)
                    assert count / seeds == pytest.approx(stated, abs=4 * np.sqrt(variance))


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["features", "items-catalogue", "choice-catalogue"])
def test_inverse_propensities_recover_the_value_of_showing_any_item(client, learner):
    ask = make(client, learner)
    rewards = {pick: place / 5 for place, pick in enumerate(shown(ask(k=6)))}
    terms = []
    for seed in range(800):
        reply = ask(k=2, policy="thompson", exploration=0.2, seed=seed, propensities=True)
        terms.append([rewards[pick] for pick in shown(reply)] / (6 * reply.slot_propensities))
    errors = np.std(terms, axis=0) / np.sqrt(len(terms))
    assert (errors < 0.06).all()
    assert (np.abs(np.mean(terms, axis=0) - 0.5) < 3.5 * errors).all()


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "choice"])
def test_a_propensity_far_below_one_draw_in_a_thousand_is_right(client, loss):
    client.create_model(loss=loss, items=True)
    count = 12_000
    client.update_items(np.arange(count))
    reply = client.recommend("t", 3, allow=range(count), policy="thompson", propensities=True)
    if loss == "choice":
        # Its draws come in 4,096 steps, and ties go to the older item, so these are uneven.
        assert (reply.slot_propensities < 4 / count).all()
        assert (reply.slot_propensities > 0.1 / count).all()
    else:
        assert reply.slot_propensities == pytest.approx([1 / count] * 3, rel=0.15)
        assert reply.propensities == pytest.approx([3 / count] * 3, rel=0.15)


@pytest.mark.parametrize("loss", ["squared", "choice"])
def test_exploration_reaches_every_eligible_item_and_no_other(client, loss):
    client.create_model(loss=loss, items=True)
    count = 5000
    client.update_items(np.arange(count))
    rows = np.arange(600)
    client.observe_many(rows // 2, None, None if loss == "choice" else rows % 5, items=rows % 300)
    had = np.arange(300, 800)
    client.observe("t", None, None if loss == "choice" else had % 5, items=had)
    client.retire_items(range(700, 1500))
    excluded = range(1400, 2000)
    eligible = count - 1700

    found = []
    for seed in range(40):
        reply = client.recommend(
            "t", 20, exclude=excluded, exploration=1, seed=seed, propensities=True
        )
        assert reply.slot_propensities == pytest.approx([1 / eligible] * 20)
        assert reply.propensities == pytest.approx([20 / eligible] * 20)
        found += map(int, reply.items)
    ranked = client.rank("t", items=reply.items)
    assert reply.scores[ranked.indices] == pytest.approx(ranked.scores)

    edges = [0, 300, 2000, 3000, 4000, count]
    expected = np.array([300, 0, 1000, 1000, 1000]) * len(found) / eligible
    assert (np.abs(np.histogram(found, edges)[0] - expected) <= 4 * np.sqrt(expected)).all()

    allowed = client.recommend("t", 9, allow=[1, 2, 300, 900], exploration=1, propensities=True)
    assert (sorted(allowed.items), list(allowed.slot_propensities)) == (["1", "2"], [0.5, 0.5])
    assert client.recommend("t", allow=[], exploration=1, seed=5, propensities=True).seed == 5
    with pytest.raises(priorstream.InvalidArgumentError, match=r"1001 slots.*set a smaller k"):
        client.recommend("t", 1001, exploration=0.1, propensities=True)
