"""Opening and closing an `Engine`, and what threads, signals, forks and exits do to it."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import priorstream
from priorstream import Engine, FailedPreconditionError, InvalidArgumentError


def python(program, *arguments):
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program), *arguments],
        env=os.environ | {"PYTHONPATH": str(Path(priorstream.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return result.returncode, result.stdout + result.stderr


def rows_of(client):
    return client.stats().models[0].rows


def test_a_data_directory_is_kept_and_is_a_server_s_too(tmp_path):
    with Engine(tmp_path / "data") as engine:
        engine.create_model(items=True)
        engine.observe_many(["a", "b", "a"], y=[1, 2, 3], items=[1, 2, 3])
        expected = engine.recommend("b").scores.tolist()
        assert engine.backup(tmp_path / "copy") > 0
        with pytest.raises(FailedPreconditionError, match="locked"):
            Engine(tmp_path / "data")
    engine.close()
    for call in (engine.stats, lambda: engine.observe("a", y=1, items=1)):
        with pytest.raises(priorstream.UnavailableError, match="closed"):
            call()
    with pytest.raises(priorstream.UnavailableError, match="closed"):
        engine.observe_many(["a"], y=[1], items=[1])
    # Each is collected, and so unlocks the directory.
    for _ in range(2):
        assert Engine(tmp_path / "data").recommend("b").scores.tolist() == expected
    with priorstream.local("--data-dir", tmp_path / "data") as client:
        assert client.recommend("b").scores.tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data_dir": ""}, "no path"),
        ({"data_dir": "a\0b"}, "no path"),
        ({"threads": 0}, "threads = 0"),
        ({"threads": 2**32 + 1}, "threads = 4294967297"),
        ({"max_models": "3"}, "max_models = '3'"),
        ({"memory_budget": -1}, "memory_budget = -1"),
        ({"memory_budget": 1 << 30}, "needs a data directory"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InvalidArgumentError, match=message):
        Engine(**options)


def test_options_reach_the_engine(tmp_path):
    with pytest.raises(priorstream.NotFoundError):
        Engine(tmp_path, create_if_missing=False)
    engine = Engine(max_models=1)
    engine.create_model()
    with pytest.raises(priorstream.ResourceExhaustedError):
        engine.create_model("second")


def test_a_copy_is_the_engine_and_a_pickle_is_refused():
    engine = Engine()
    assert copy.deepcopy(engine) is engine
    with pytest.raises(TypeError, match="data_dir"):
        pickle.dumps(engine)


def test_the_client_alone_says_how_to_get_the_engine(monkeypatch):
    monkeypatch.setitem(sys.modules, "priorstream._native", None)
    with pytest.raises(priorstream.UnimplementedError, match=r"\./dev wheel"):
        Engine()


def test_threads_share_an_engine():
    engine = Engine()
    engine.create_model()

    def work(thread):
        engine.observe_many(np.arange(300) % 9, y=np.ones(300))
        return [engine.observe(f"t{thread}", y=1.0).history for _ in range(200)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [list(range(200))] * 4
    assert rows_of(engine) == 2000


def test_python_runs_beside_a_load_and_an_interrupt_ends_it():
    engine = Engine()
    engine.create_model()
    count = 3_000_000
    main = threading.get_ident()

    def interrupt():
        while rows_of(engine) == 0:
            pass
        signal.pthread_kill(main, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    # No other thread gets the GIL unless it is given up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        (thread := threading.Thread(target=interrupt)).start()
        with pytest.raises(KeyboardInterrupt):
            engine.observe_many(np.arange(count) % 1000, y=np.ones(count), progress=False)
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, handler)
    thread.join()
    assert 0 < (learned := rows_of(engine)) < count
    assert engine.observe(0, y=1.0).history == -(-learned // 1000)


@pytest.mark.parametrize(
    ("ending", "code"), [("pass", 0), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)]
)
def test_what_was_learned_outlives_the_process_even_with_a_thread_in_a_call(tmp_path, ending, code):
    program = f"""
        import contextlib, os, sys, threading, priorstream
        engine = priorstream.Engine(sys.argv[1])
        engine.create_model()
        engine.observe_many(range(100), y=range(100))

        def ask():
            while True:
                with contextlib.suppress(priorstream.UnavailableError):
                    engine.predict(1, offsets=0)

        threading.Thread(target=ask, daemon=True).start()
        {ending}
    """
    assert python(program, tmp_path) == (code, "")
    assert rows_of(Engine(tmp_path)) == 100


def test_a_forked_child_is_refused_and_leaves_the_parent_s_engine_alone(tmp_path):
    program = """
        import os, sys, warnings, priorstream
        warnings.simplefilter("ignore", DeprecationWarning)
        engine = priorstream.Engine(sys.argv[1])
        engine.create_model()
        wait, go = os.pipe()
        if (child := os.fork()) == 0:
            os.close(go)
            os.read(wait, 1)
            for call in (
                engine.stats,
                lambda: engine.observe("u", y=1),
                lambda: engine.observe_many(["u"], y=[1]),
                lambda: priorstream.Engine(sys.argv[1] + "/other"),
            ):
                try:
                    call()
                except priorstream.FailedPreconditionError as error:
                    print("fork" in str(error))
            print(priorstream.Engine().list_models())
            sys.exit()
        engine.observe("u", y=1)
        engine.close()
        # The child, which still lives, must not hold the directory's lock.
        again = priorstream.Engine(sys.argv[1])
        os.close(go)
        print(os.waitpid(child, 0)[1], again.observe("u", y=1).history)
    """
    assert python(program, tmp_path) == (0, "True\n" * 4 + "{}\n0 1\n")
