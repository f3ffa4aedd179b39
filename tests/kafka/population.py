"""Simulated tasks as events, and independent checks of what a group has made of them."""

from collections import Counter

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

import priorstream
from group import origin
from priorstream.v1.service_pb2 import Reply, Request


def observe(task, features, labels, **more):
    rows = {"features": features, "labels": labels}
    return Request(observe={"task": task, "rows": rows, **more})


class Population:
    """Tasks with Gaussian coefficients, and features and labels that are far from standard."""

    def __init__(self, tasks, rows=12, features=6, logistic=False, diagonal=False):
        self.random = np.random.default_rng(8)
        self.logistic, self.rows = logistic, rows
        self.names = [f"x{j}" for j in range(features)]
        self.mean = self.random.normal(size=features + 1) / 2
        self.factor = self.random.normal(size=(features + 1, features + 1)) / 5
        if diagonal:
            self.factor = np.diag(np.linalg.norm(self.factor, axis=0))
        self.x, self.y = self.draw(tasks)

    @property
    def flags(self):
        return "--features", ",".join(self.names), *(["--loss", "logistic"] * self.logistic)

    def draw(self, tasks):
        theta = self.mean + self.random.normal(size=(tasks, len(self.mean))) @ self.factor
        z = self.random.normal(size=(tasks, self.rows, len(self.names)))
        score = theta[:, :1] + np.einsum("tij,tj->ti", z, theta[:, 1:])
        if self.logistic:
            return 30 + 10 * z, 1.0 * (score + self.random.logistic(size=score.shape) > 0)
        return 30 + 10 * z, 100 + 7 * (score + self.random.normal(size=score.shape))

    def visits(self, count):
        """(task, rows) for each event. Tasks come back `count` times, among later ones."""
        tasks = len(self.x)
        times = np.arange(tasks)[:, None] + self.random.uniform(0, tasks / 10, (tasks, count))
        size = self.rows // count
        for index in np.argsort(np.sort(times), axis=None):
            task, visit = divmod(int(index), count)
            yield task, slice(visit * size, (visit + 1) * size)

    def events(self, count=1):
        return [
            observe(f"u{t}", self.x[t, rows].ravel().tolist(), self.y[t, rows].tolist())
            for t, rows in self.visits(count)
        ]

    def single_prior(self, binary, family, kept=slice(None)):
        """What one engine learns."""
        x, y = self.x[kept], self.y[kept]
        with priorstream.local(binary=binary) as client:
            loss = "logistic" if self.logistic else "squared"
            client.create_model(features=self.names, loss=loss, prior=family)
            tasks = np.repeat(np.arange(len(x)), self.rows)
            client.observe_many(tasks, x.reshape(len(tasks), -1), y.ravel(), progress=False)
            return client.get_prior().prior

    def nats_behind(self, prior, rival):
        """A task's log-likelihood under the rival less that under the prior, on new tasks."""
        x, y = self.draw(1000 if self.logistic else 5000)
        x = np.concatenate([np.ones((*y.shape, 1)), x], axis=2)
        return float(np.mean(self.log_likelihood(rival, x, y) - self.log_likelihood(prior, x, y)))

    def log_likelihood(self, prior, x, y):
        mean, covariance = prior.means[0], prior.covariances[0]
        if self.logistic:
            values, vectors = np.linalg.eigh(covariance)
            root = vectors * np.sqrt(values.clip(0)) @ vectors.T
            draws = mean + np.random.default_rng(1).normal(size=(4000, len(mean))) @ root
            signed = x * (1 - 2 * y)[..., None]
            return np.log([np.mean(1 / (1 + np.exp(t @ draws.T)).prod(axis=0)) for t in signed])
        marginal = x @ covariance @ x.transpose(0, 2, 1) + prior.noise_variance * np.eye(self.rows)
        gap = (y - x @ mean)[..., None]
        distance = (gap * np.linalg.solve(marginal, gap)).sum(axis=(1, 2))
        return -0.5 * (distance + np.linalg.slogdet(marginal)[1])


def check_outputs(group, events):
    """One output for each event, and each sees exactly the rows of its task before it."""
    inputs = {(m.partition(), m.offset()): m for m in group.broker.read(group.topic)}
    outputs = group.read("predictions")
    assert len(inputs) == len(events)
    assert Counter(map(origin, outputs)) == Counter(inputs.keys())
    assert group.read("dead-letters") == []
    rows = Counter()
    for output in outputs:
        request = Request.FromString(inputs[origin(output)].value())
        reply = Reply.FromString(output.value())
        if request.HasField("forget_task"):
            assert reply.forget_task.forgotten == (rows.pop(output.key(), 0) > 0)
            continue
        assert reply.observe.history == rows[output.key()]
        assert len(reply.observe.predictions.mean) == len(request.observe.rows.labels)
        rows[output.key()] += len(request.observe.rows.labels)


def leader_counts(group):
    """The rows and the tasks whose scores the leader has taken in."""

    def fields(data):
        return {f.field_number: f.data for f in UnknownFieldSet(Empty.FromString(data))}

    states = [message.value() for message in group.read("leader") if message.key() == b"rlearner"]
    learner = fields(states[-1])
    return fields(learner[4]).get(1, 0), learner.get(8, 0)
