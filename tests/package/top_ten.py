"""A new user's first program: top_ten.py LOG, with the columns user, item and rating."""

import sys

import pandas as pd

import priorstream

log = pd.read_csv(sys.argv[1])
engine = priorstream.Engine()
engine.create_model(items=True)
engine.observe_many(log.user, y=log.rating, items=log["item"])
best = engine.recommend(log.user[0])
assert len(best.items) == 10
print(best)
