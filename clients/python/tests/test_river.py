import numpy as np
import pytest
from river import evaluate, metrics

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
