"""The Python client of priorstream.

with priorstream.local() as client:
    client.create_model(features=["price", "season"])
    predictions = client.observe_many(log.store, log[["price", "season"]], log.sales)
"""

# The names are listed in _public.py, and loaded when the first is used: the `priorstream` command
# starts in this package, and must not wait for pandas.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from priorstream._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            _load()
        if name in globals():
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        _load()
        return list(globals())

    def _load() -> None:
        from priorstream import _public

        for name in [*_public.__all__, "__all__"]:
            globals().setdefault(name, getattr(_public, name))
