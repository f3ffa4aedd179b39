"""The simulate command."""

import json

import numpy as np
import pytest

from replaying import column


@pytest.mark.parametrize("kind", ["users", "identical", "low-rank", "rare", "spread", "clusters"])
def test_simulated_tasks_follow_their_true_prior(run, summary, kind):
    flags = ["--kind", kind, "--tasks", 1000, "--rows", 4, "--features", 4, "--noise", 0.5]
    run("simulate", "s.pb", *flags, "--interleave", 50, "--true-prior", "true.json")
    result = summary("s.pb", "--prior-file", "true.json")
    # Four standard errors of a share of 4,000 rows.
    assert result["score"]["coverage"] == pytest.approx(0.9, abs=0.02)
    assert (result["rows"], result["tasks"]) == (4000, 1000)


def test_simulation_is_seeded(run):
    def stream(*flags):
        return run("simulate", "--tasks", 40, *flags).stdout

    assert stream() == stream() != stream("--seed", 2)
    assert set(column(stream("--loss", "logistic"), "y")) == {0, 1}
    assert {0, 1, 2} <= set(column(stream("--loss", "poisson"), "y")) <= set(range(1000))


def exact_regret(prior, draws, users=10_000):
    """Of the default bandit, for one who knows the true prior and keeps exact posteriors."""
    random = np.random.default_rng(1)
    size, everyone = len(prior["mean"]), np.arange(users)
    mean = np.tile(prior["mean"], (users, 1))
    covariance = np.tile(np.reshape(prior["covariance"], (size, size)), (users, 1, 1))

    def draw():
        return mean + np.matvec(np.linalg.cholesky(covariance), random.normal(size=mean.shape))

    tastes, regret = draw(), 0
    for _ in range(20):
        offered = (random.random((users, 10, size)) < [1] + [0.3] * (size - 1)).astype(float)
        picks = np.matvec(offered, draw() if draws else mean).argmax(axis=1)
        x, expected = offered[everyone, picks], np.matvec(offered, tastes)
        regret += np.mean(expected.max(axis=1) - expected[everyone, picks])
        surprise = random.normal(expected[everyone, picks]) - np.vecdot(x, mean)
        spread = np.matvec(covariance, x)
        gain = spread / (1 + np.vecdot(x, spread))[:, None]
        mean += gain * surprise[:, None]
        covariance -= gain[:, :, None] * spread[:, None, :]
    return regret


@pytest.mark.slow
def test_thompson_sampling_gains_from_the_learned_prior(run, summary, tmp_path):
    result = summary("--bandit", command="simulate")
    assert (result["users"], result["rounds"]) == (2000, 20)
    policies = result["policies"]
    for baseline in ("isolation", "pooled"):
        assert policies["thompson"]["interval"][1] < policies[baseline]["interval"][0]
    # New items in every round leave nothing to gain by exploring.
    assert policies["greedy"]["interval"][1] < policies["thompson"]["interval"][0]

    run("simulate", "users.csv", "--tasks", 1, "--true-prior", "true.json")
    (prior,) = json.loads((tmp_path / "true.json").read_text())["components"]
    for policy in ("thompson", "greedy"):
        # The engine has the prior to learn as well.
        assert 1 < policies[policy]["regret"] / exact_regret(prior, policy == "thompson") < 1.15


@pytest.mark.slow
def test_exploring_pays_when_the_candidates_stay_the_same(summary):
    flags = ("--same-candidates", "--tasks", 100, "--rows", 200)
    policies = summary("--bandit", *flags, command="simulate")["policies"]
    for explorer in ("thompson", "upper-bound"):
        assert policies[explorer]["interval"][1] < policies["greedy"]["interval"][0]
