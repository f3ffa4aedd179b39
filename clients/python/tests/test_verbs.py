"""Every verb against a real server, checked by closed forms where there is one."""

import asyncio
import inspect
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import priorstream
from priorstream import Prior, Rows

MEAN = np.array([0.5, 1.0, -1.0])
COVARIANCE = np.array([[1.0, 0.2, 0.0], [0.2, 2.0, 0.3], [0.0, 0.3, 0.5]])
NOISE = 0.25
FIXED = Prior.gaussian(MEAN, COVARIANCE, NOISE)
X = np.array([[1.0, 2.0], [0.5, -1.0], [-2.0, 0.0]])
Y = np.array([1.0, 2.5, -0.5])
DESIGN = np.column_stack([np.ones(3), X])


def exact_posterior():
    covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + DESIGN.T @ DESIGN / NOISE)
    return covariance @ (np.linalg.solve(COVARIANCE, MEAN) + DESIGN.T @ Y / NOISE), covariance


@pytest.fixture
def fixed(client):
    client.create_model(features=["a", "b"], prior=FIXED)
    return client


def test_models_are_created_listed_and_deleted(client):
    options = client.create_model("clicks", features=["a"], loss="logistic", prior="diagonal")
    assert options.loss.HasField("logistic")
    assert options.family.HasField("diagonal")
    assert client.list_models() == {"clicks": options}
    client.observe("u", [1.0], 1, model="clicks")
    client.delete_model("clicks")
    assert client.list_models() == {}
    with pytest.raises(priorstream.NotFoundError, match="clicks"):
        client.delete_model("clicks")

    client.create_model("clicks")
    assert client.observe("u", y=2.0, model="clicks").history == 0
    assert client.stats(model="clicks").models[0].rows == 1


def test_options_reach_the_server(client):
    options = client.create_model(
        intercept=False,
        features=["a"],
        label_range=(1, 5),
        prior="gaussian",
        estimator="mode",
        seed=7,
        items=True,
        mood=False,
        task_half_life=50,
        expire_after=timedelta(days=1),
    )
    assert options.no_intercept
    assert (options.label_range.low, options.label_range.high, options.seed) == (1, 5, 7)
    assert options.estimator == options.ESTIMATOR_MODE
    assert (options.items.no_mood, options.items.no_slope) == (True, False)
    assert options.task_half_life.rows == 50
    assert options.expire_after_microseconds == 86_400_000_000
    assert client.create_model("m", components=3).family.mixture.components == 3


def test_observe_gives_the_exact_posterior(fixed):
    result = fixed.observe("u", X, Y, posterior=True, queries=Rows(X))
    mean, covariance = exact_posterior()
    assert_allclose(result.posterior.mean, mean)
    assert_allclose(result.posterior.covariance, covariance)
    assert_allclose(result.queries.mean, DESIGN @ mean)
    assert_allclose(result.mean[0], DESIGN[0] @ MEAN)
    assert_allclose(result.loss, (Y - result.mean) ** 2)
    assert_allclose(result.log_partition, result.log_density.sum())
    assert list(result.posterior.to_frame().index) == ["intercept", "a", "b"]
    assert not result.duplicate


def test_predict_gives_quantiles_and_keeps_no_context(fixed):
    result = fixed.predict(None, X, quantiles=[0.05, 0.5], context=Rows(X, Y), offsets=[1, 2, 3])
    mean, covariance = exact_posterior()
    sd = np.sqrt(np.diag(DESIGN @ covariance @ DESIGN.T) + NOISE)
    assert_allclose(result.mean, DESIGN @ mean + [1, 2, 3])
    assert_allclose(result.sd, sd)
    assert_allclose(result.quantiles[0.05], result.mean - 1.6448536270 * sd)
    assert list(result.to_frame()) == ["mean", "sd", "q0.05", "q0.5"]
    assert fixed.stats().models[0].tasks == 0


def test_a_model_without_features_is_predicted(client):
    client.create_model(prior=Prior.gaussian([2.0], [[1.0]], 3.0))
    result = client.predict("new")
    assert_allclose([result.mean, result.sd], [[2.0], [2.0]])


def test_rank_returns_the_candidates_own_labels(fixed):
    candidates = pd.DataFrame(X, columns=["a", "b"], index=["p", "q", "r"])
    ranking = fixed.rank("u", candidates, k=2)
    assert_array_equal(ranking.indices, [1, 0])
    assert_allclose(ranking.scores, (DESIGN @ MEAN)[[1, 0]])
    assert list(ranking.to_frame().index) == ["q", "p"]

    draws = [
        fixed.rank("u", X, k=1, policy="thompson", seed=s, propensities=True) for s in (1, 1, 2)
    ]
    assert draws[0].scores == draws[1].scores != draws[2].scores
    assert 0 < draws[0].propensities[0] <= 1


def test_a_task_is_read_and_forgotten(fixed):
    fixed.observe(7, X, Y, weights=[1, 2, 1])
    task = fixed.get_task("7")
    assert (task.rows, task.cache.weight) == (3, 4)
    assert_allclose(task.cache.a, DESIGN.T @ np.diag([1, 2, 1]) @ DESIGN, atol=1e-12)
    assert fixed.forget_task(7)
    assert not fixed.forget_task(7)
    with pytest.raises(priorstream.NotFoundError):
        fixed.get_task(7)


def test_the_prior_is_learned_refitted_and_carried_over(client, log):
    client.create_model(features=["a", "b"], prior="gaussian")
    client.observe_many(log.user, log[["a", "b"]], log.y)
    assert client.refit().tasks == 40
    learned = client.get_prior()
    assert_allclose(learned.prior.to_frame()["mean"], [3, 1, -2], atol=0.25)
    assert_allclose(sum(candidate.weight for candidate in learned.candidates), 1)

    client.create_model("copy", features=["a", "b"], prior="gaussian")
    client.set_prior(learned.prior, model="copy", mode="freeze")
    copy = client.get_prior(model="copy")
    assert copy.frozen
    assert_allclose(copy.prior.covariances, learned.prior.covariances, atol=1e-9)


def test_priors_may_be_json_and_a_list_is_a_finite_family(client):
    far = {"components": [{"weight": 1, "mean": [9], "covariance": [1]}], "noise_variance": 1}
    client.create_model(prior=[far, Prior.gaussian([0.0], [[1.0]], 1.0)])
    client.observe("u", y=[9.0, 9.5])
    client.refit()
    assert_allclose(client.get_prior().prior.means, [[9]])


def test_a_frame_of_expert_losses_is_matched_by_name(client):
    client.create_model(loss="experts", experts=["old", "new"])
    client.observe("u", losses=pd.DataFrame({"new": [0.0, 0.25], "old": [1.0, 1.0]}))
    assert_allclose(client.get_task("u").cache.losses, [2.0, 0.25])


def test_backup_is_a_copy_that_can_be_served(tmp_path, run_command):
    with priorstream.local("--data-dir", tmp_path / "live", "--backup-dir", tmp_path) as client:
        client.create_model(features=["a", "b"])
        client.observe("u", X, Y)
        assert client.backup("backup") > 0
    run_command("restore", tmp_path / "backup", "--data-dir", tmp_path / "restored")
    with priorstream.local("--data-dir", tmp_path / "restored") as client:
        assert client.get_task("u").rows == 3


def test_both_clients_have_every_verb_of_the_schema():
    request = priorstream.v1.service_pb2.Request.DESCRIPTOR
    for verb in [field.name for field in request.oneofs_by_name["verb"].fields]:
        blocking, awaited = (
            getattr(priorstream.Client, verb),
            getattr(priorstream.AsyncClient, verb),
        )
        assert inspect.signature(blocking) == inspect.signature(awaited)
        assert inspect.iscoroutinefunction(awaited)
        assert not inspect.iscoroutinefunction(blocking)


def test_asyncio_callers_share_a_client(local_server, fixed):
    async def observe_together():
        async with priorstream.AsyncClient(local_server.address) as client:
            calls = (client.observe(user, X, Y, posterior=True) for user in range(20))
            return await asyncio.gather(*calls)

    for result in asyncio.run(observe_together()):
        assert_allclose(result.posterior.mean, exact_posterior()[0])
    assert fixed.stats().models[0].rows == 60


def test_each_status_has_its_own_exception():
    assert sorted(kind.code for kind in priorstream.Error.__subclasses__()) == list(range(1, 17))


def test_a_refusal_leaves_the_client_usable(fixed):
    with pytest.raises(priorstream.InvalidArgumentError, match="weights"):
        fixed.observe("u", X, Y, weights=[1, -1, 1])
    with pytest.raises(priorstream.NotFoundError, match="typo"):
        fixed.observe("u", X, Y, model="typo")
    fixed.create_model("typo", features=["a", "b"])
    for model in ("default", "typo"):
        result = fixed.observe("u", X, Y, model=model)
        assert (result.duplicate, result.history, len(result.mean)) == (False, 0, 3)


def test_a_local_server_that_cannot_start_says_why():
    with pytest.raises(priorstream.UnavailableError, match="PRIORSTREAM_BINARY"):
        priorstream.LocalServer(binary="no-such-program")
    with pytest.raises(priorstream.UnavailableError, match="--no-such-flag"):
        priorstream.LocalServer("--no-such-flag").__enter__()
