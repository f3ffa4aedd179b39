import copy
import gc
import os
import pickle

import numpy as np
import pytest
from river import compose, ensemble, evaluate, metrics, multioutput, utils
from river.checks import common

import priorstream
from priorstream.river import Classifier, Regressor


def stream(log, labels):
    return zip(log[["user", "a", "b"]].to_dict("records"), labels, strict=True)


def test_river_scores_the_regressor_as_the_server_does(client, log):
    regressor = Regressor(client, task="user", options={"features": ["a", "b"]})
    score = evaluate.progressive_val_score(stream(log, log.y), regressor, metrics.MSE())
    assert score.get() == pytest.approx(client.stats().models[0].progressive_loss)
    assert score.get() < log.y.var() / 3


def test_river_scores_the_classifier(client, log):
    classifier = Classifier(client, task="user")
    both = metrics.Accuracy() + metrics.LogLoss()
    accuracy, loss = evaluate.progressive_val_score(stream(log, log.y > 3), classifier, both)
    assert accuracy.get() > 0.75
    assert loss.get() < np.log(2)


def test_items_and_times_are_no_features(client):
    regressor = Regressor(client, task="user", item="movie", time="at")
    x = {"user": 1, "movie": 20, "at": 1_700_000_000, "device": "phone"}
    regressor.learn_one(x, 4.0)
    assert np.isfinite(regressor.predict_one(x))
    features = client.get_task(1).posterior.features
    assert "device=phone" in features
    assert not {"user", "movie", "at"} & set(features)


X = {"task": "u", "a": 1.0}


def rows_by_model(client):
    gc.collect()
    return {model.name: model.rows for model in client.stats().models}


@pytest.fixture
def trained(client):
    regressor = Regressor(client, options={"prior": "gaussian"})
    regressor.learn_one(X, 50.0)
    return regressor


def test_a_clone_is_fresh_and_learns_apart(client, trained):
    fresh = Regressor(client, model="fresh", options={"prior": "gaussian"})
    clone = trained.clone()
    assert clone.predict_one(X) == fresh.predict_one(X) != trained.predict_one(X)
    assert clone._get_params() == trained._get_params()
    assert client.list_models()[clone.model] == client.list_models()["default"]
    clone.learn_one(X, 1.0)
    clone.learn_one(X, 2.0)
    second = clone.clone(clone._get_params())
    assert rows_by_model(client) == {"default": 1, "fresh": 0, clone.model: 2, second.model: 0}


def test_a_clone_s_model_lasts_as_long_as_the_clone(client, trained):
    clone = trained.clone()
    name, view = clone.model, copy.copy(clone)
    if (child := os.fork()) == 0:
        try:
            del clone, view
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    del clone
    assert rows_by_model(client) == {"default": 1, name: 0}
    # As when the collector runs in the middle of a call.
    with client._verbs._session._waiting._lock:
        del view
    assert rows_by_model(client) == {"default": 1}


@pytest.mark.usefixtures("local_server")
def test_a_clone_that_is_named_or_pickled_keeps_its_model(client, trained):
    trained.clone({"model": "named"})
    clone = trained.clone()
    clone.learn_one(X, 3.0)
    name, expected, saved = clone.model, clone.predict_one(X), pickle.dumps(clone)
    del clone
    assert rows_by_model(client) == {"default": 1, "named": 0, name: 1}
    loaded = pickle.loads(saved)
    with loaded.client:
        assert loaded.predict_one(X) == expected


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_clone_has_the_token_a_pickle_does_not_and_both_may_outlive_the_server(tmp_path):
    token = "a-token-for-this-test-only"
    (tmp_path / "token").write_text(token)
    with (
        priorstream.LocalServer("--token-file", tmp_path / "token") as server,
        priorstream.Client(server.address, token=token) as client,
    ):
        regressor = Regressor(client)
        regressor.clone().learn_one(X, 1.0)
        assert rows_by_model(client) == {"default": 0}
        survivor, saved = regressor.clone(), pickle.dumps(regressor)
    assert token.encode() not in saved
    assert pickle.loads(saved).model == "default"
    del survivor


def test_only_a_model_that_has_learned_nothing_is_deep_copied(client, trained):
    primed = Regressor(client, model="primed")
    client.set_prior(priorstream.Prior.gaussian([9], [[1]], 1), model="primed")
    for regressor in (trained, primed):
        with pytest.raises(TypeError, match="cannot copy a model"):
            copy.deepcopy(regressor)
    assert rows_by_model(client) == {"default": 1, "primed": 0}

    outputs = multioutput.RegressorChain(Regressor(client, model="outputs"), order=["p", "q"])
    outputs.learn_one(X, {"p": 1.0, "q": 2.0})
    rows = rows_by_model(client)
    assert (rows["outputs"], rows[outputs["p"].model], rows[outputs["q"].model]) == (0, 1, 1)


def test_river_s_ensembles_pipelines_and_grids_get_models_of_their_own(client, trained):
    bagging = ensemble.BaggingRegressor(trained, n_models=2).clone()
    pipeline = (compose.Discard("b") | trained).clone()
    priors = [{"prior": "diagonal"}, {"prior": "isolation"}]
    grid = utils.expand_param_grid(trained, {"options": priors})
    clones = [bagging.model, *bagging.models, pipeline["Regressor"], *grid]
    assert rows_by_model(client) == {"default": 1} | {clone.model: 0 for clone in clones}
    assert len({clone.model for clone in clones}) == 6
    assert client.list_models()[grid[1].model].family.HasField("isolation")


@pytest.mark.parametrize("kind", [Regressor, Classifier])
@pytest.mark.usefixtures("local_server")
def test_river_s_own_checks_of_clones_and_pickles_pass(client, log, kind):
    estimator = kind(client, task="user")
    common.check_clone_same_class(estimator)
    common.check_clone_is_idempotent(estimator)
    common.check_clone_changes_memory_addresses(estimator)
    common.check_repr_roundtrips_clone(estimator)
    common.check_get_params_matches_signature(estimator)
    rows = list(stream(log, log.y > 3))[:12]
    common.check_pickling(estimator.clone(), rows)
    common.check_clone_is_independent(estimator.clone(), rows)
    common.check_no_state_aliasing_with_input(estimator.clone(), rows)
    common.check_shuffle_features_no_impact(estimator.clone(), rows)
