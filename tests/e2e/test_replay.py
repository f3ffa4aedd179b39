"""What `replay` predicts and scores, and how its flags set the model."""

import json
import math
import statistics
import subprocess
from collections import Counter, defaultdict

import pytest

from replaying import FIXED, column, parsed


def test_predictions_match_the_closed_form(log, predictions):
    text = predictions("-", *FIXED, stdin="task,y,x\na,2,1\na,0,1\n")
    assert text.startswith("task,y,mean,sd,log_density\n")
    first, second = parsed(text)
    assert (first["mean"], first["sd"]) == pytest.approx((0, math.sqrt(5)))
    assert first["log_density"] == pytest.approx(-0.5 * math.log(10 * math.pi) - 0.4)
    assert (second["mean"], second["sd"]) == pytest.approx((0.4, math.sqrt(4.8)))


def test_every_path_gives_identical_predictions(log, run, serve, predictions, unix_address):
    expected = predictions(log)
    assert len(parsed(expected)) == 1500
    server = serve("--record", "served.pb")
    assert predictions(log, "--server", server.address) == expected
    assert server.stop() == 0
    run("convert", log, "converted.pb")
    run("convert", "served.pb", "back.tsv")
    run("simulate", "simulated.pb", "--tasks", 60, "--rows", 25, "--features", 2, "--interleave", 3)
    for arguments in (
        ["served.pb"],
        ["converted.pb"],
        ["simulated.pb"],
        ["back.tsv"],
        [log, "--server", serve(listen=unix_address).address],
        [log, "--data-dir", "state", "--producer", "feed"],
        [log, "--threads", 3],
        [log, "--report", "report.html"],
    ):
        assert predictions(*arguments) == expected, arguments
    assert predictions("-", stdin=log.read_text()) == expected
    piped = (log.parent / "converted.pb").read_bytes()
    result = subprocess.run(
        [run("--version").args[0], "replay", "-", "--predictions", "-"],
        input=piped,
        capture_output=True,
        check=True,
    )
    assert result.stdout.decode() == expected


@pytest.mark.slow
def test_threads_change_nothing_over_many_batches(run, summary):
    run("simulate", "long.pb", "--tasks", 12_000, "--rows", 10, "--features", 4)
    flags = ["long.pb", "--prior", "gaussian", "--compare"]
    assert summary(*flags, "--threads", 2) == summary(*flags)


@pytest.mark.parametrize("row", [0, 30, 700])
def test_a_label_changes_no_prediction_up_to_its_own_row(log, predictions, row):
    lines = log.read_text().splitlines()
    task, _, features = lines[row + 1].split(",", 2)
    lines[row + 1] = f"{task},55,{features}"
    before, after = predictions(log), predictions("-", stdin="\n".join(lines))
    for name in ("mean", "sd"):
        assert column(before, name)[: row + 1] == column(after, name)[: row + 1]
    assert column(before, "mean") != column(after, "mean")


def test_scores_agree_with_the_predictions(log, predictions, summary):
    flags = [log, "--prior", "gaussian"]
    lines = log.read_text().splitlines()
    as_one_task = "\n".join([lines[0], *("all," + line.split(",", 1)[1] for line in lines[1:])])
    baselines = {
        "pooled": parsed(predictions("-", "--prior", "isolation", stdin=as_one_task)),
        "isolation": parsed(predictions(log, "--prior", "isolation")),
    }
    rows = parsed(predictions(*flags, "--quantiles", "0.05,0.95"))
    seen, buckets = Counter(), defaultdict(list)
    for i, row in enumerate(rows):
        n = seen[row["task"]]
        buckets["0" if n == 0 else "1-4" if n < 5 else "5-19" if n < 20 else "20+"].append(i)
        seen[row["task"]] += 1

    def error(row):
        return (row["y"] - row["mean"]) ** 2

    result = summary(*flags, "--compare")
    assert (result["rows"], result["tasks"]) == (1500, 60)
    scores = {**result["by_history"], "all": result["score"]}
    for name, indices in {**buckets, "all": range(1500)}.items():
        score = scores[name]
        assert score["rows"] == len(indices)
        assert score["loss"] == pytest.approx(statistics.fmean(error(rows[i]) for i in indices))
        inside = [rows[i]["q0.05"] <= rows[i]["y"] <= rows[i]["q0.95"] for i in indices]
        assert score["coverage"] == pytest.approx(statistics.fmean(inside))
        for baseline, theirs in baselines.items():
            by_task = defaultdict(list)
            for i in indices:
                by_task[rows[i]["task"]].append(error(rows[i]) - error(theirs[i]))
            # The tasks are equally long, so this is the t interval of their 60 means.
            means = [statistics.fmean(differences) for differences in by_task.values()]
            centre, half = statistics.fmean(means), 2.000995 * statistics.stdev(means) / 60**0.5
            expected = pytest.approx([centre - half, centre + half], rel=1e-4, abs=1e-6)
            assert score[baseline]["interval"] == expected


def test_weights_and_offsets(log, predictions, summary):
    content = "task,y,x,w,o\na,12,1,2,10\na,50,1,0,0\na,0,1,1,0\n"
    (log.parent / "w.csv").write_text(content)
    flags = ["w.csv", *FIXED, "--weight", "w", "--offset", "o"]
    assert column(predictions(*flags), "mean") == pytest.approx([10, 2 / 3, 2 / 3])
    assert summary(*flags)["score"]["loss"] == pytest.approx((2 * 4 + 4 / 9) / 3)


def test_quantiles_are_written_in_the_order_given(log, predictions):
    content = "task,y,x\na,2,1\ns,,1\na,0,1\n"
    flags = ["-", *FIXED, "--missing", "skip", "--quantiles", ".95, 0.50,1e-4"]
    text = predictions(*flags, stdin=content)
    assert text.startswith("task,y,mean,sd,log_density,q0.95,q0.5,q0.0001\n")
    assert text.splitlines()[2] == "s,,,,,,,"
    for row in parsed(text)[::2]:
        normal = statistics.NormalDist(row["mean"], row["sd"])
        for level in (0.95, 0.5, 0.0001):
            assert row[f"q{level}"] == pytest.approx(normal.inv_cdf(level), abs=1e-9)
    for other in (["--report", "r.html"], ["--delay", 0], ["--shots", 1], ["--data-dir", "d"]):
        assert column(predictions(*flags, *other, stdin=content), "q0.95")[::2] == pytest.approx(
            column(text, "q0.95")[::2]
        )


def test_quantiles_change_no_score(log, summary):
    flags = [log, "--predictions", "out.csv", "--report", "out.html"]
    assert summary(*flags, "--quantiles", "0.5,0.3") == summary(*flags)


def test_skipped_rows_keep_their_lines(log, predictions):
    content = "task,y,x\ns,,1\na,2,1\ns,1,NA\na,0,1\ns,,\n"
    text = predictions("-", *FIXED, "--missing", "skip", stdin=content)
    assert column(text, "task") == ["s", "a", "s", "a", "s"]
    assert column(text, "mean")[1::2] == pytest.approx([0, 0.4])
    assert text.splitlines()[1::2] == ["s,,,,"] * 3


def test_shots_learn_only_the_first_rows(log, predictions, summary):
    (log.parent / "t.csv").write_text("task,y,x\na,2,1\nb,4,1\na,9,1\na,9,1\nb,9,1\n")
    flags = ["t.csv", *FIXED, "--shots", 1]
    assert column(predictions(*flags), "mean") == pytest.approx([0, 0, 0.4, 0.4, 0.8])
    result = summary(*flags, "--compare")
    assert (result["rows"], result["score"]["rows"]) == (2, 3)
    assert result["score"]["loss"] == pytest.approx((2 * 8.6**2 + 8.2**2) / 3)


@pytest.mark.parametrize(
    ("delay", "known"),
    [("0", [0, 1, 2, 3]), ("1", [0, 0, 1, 2]), ("9", [0, 0, 0, 0]), ("1m", [0, 0, 1, 3])],
)
def test_delay_holds_labels_back(log, predictions, summary, delay, known):
    (log.parent / "t.csv").write_text("task,y,x,t\na,2,1,0\na,2,1,30\na,2,1,60\na,2,1,500\n")
    flags = ["t.csv", *FIXED, "--time", "t", "--delay", delay]
    assert column(predictions(*flags), "mean") == pytest.approx([2 * n / (n + 4) for n in known])
    result = summary(*flags)
    assert (result["rows"], result["by_history"]["0"]["rows"]) == (4, known.count(0))


def test_a_stray_time_holds_back_only_its_own_label(log, predictions):
    content = "task,y,x,t\na,2,1,9999\na,2,1,0\na,2,1,60\n"
    text = predictions("-", *FIXED, "--time", "t", "--delay", "1m", stdin=content)
    assert column(text, "mean") == pytest.approx([0, 0, 0.4])


def test_flags_reach_the_options(log, summary):
    (log.parent / "t.csv").write_text("task,y,item,t\na,1,i,0\nb,0,i,1\n")
    options = summary(
        *["t.csv", "--item", "item", "--time", "t", "--loss", "logistic", "--no-mood"],
        *["--prior", "diagonal", "--seed", 5, "--alpha", 0.5, "--estimator", "mode"],
        *["--task-half-life", 50, "--prior-half-life", "2d", "--expire-after", "1d1h30m"],
    )["options"]
    expected = {
        "loss": {"logistic": {}},
        "family": {"diagonal": {}},
        "seed": "5",
        "alpha": 0.5,
        "estimator": "ESTIMATOR_MODE",
        "task_half_life": {"rows": 50},
        "prior_half_life": {"microseconds": str(2 * 86400 * 10**6)},
        "expire_after_microseconds": str(91800 * 10**6),
    }
    assert {name: options[name] for name in expected} == expected
    assert options["items"]["no_mood"]


def test_noise_tails_and_limits_reach_the_options(log, run, summary):
    (log.parent / "t.csv").write_text("task,y,t\na,1,0\nb,0,1\n")
    flags = ["t.csv", "--time", "t", "--compare"]
    given = "--noise shared --tails normal --trail 7 --expire-after 1d --max-time-jump 2d12h"
    result = summary(*flags, *given.split(), "--data-dir", "state")
    assert {"pooled", "isolation"} <= set(result["score"])
    assert f"Options: {given}\n" in run("inspect", "--data-dir", "state").stdout
    options = summary(*flags, "--expire-after", "1d", "--max-time-jump", "any")["options"]
    assert options["max_time_jump_microseconds"] == "0"


@pytest.mark.parametrize("inference", ["variational", "mean-field"])
def test_an_inference_reaches_the_model(run, inference):
    flags = ["--loss", "logistic", "--inference", inference, "--data-dir", "state", "--compare"]
    assert run("replay", "-", *flags, stdin="task,y\na,1\nb,0\n").stderr == ""
    assert f"--inference {inference}\n" in run("inspect", "--data-dir", "state").stdout


def test_prior_files(log, run, summary):
    learned = summary(log)
    (log.parent / "printed.json").write_text(json.dumps(learned))
    (log.parent / "two.json").write_text(json.dumps([learned["prior"]] * 2))
    fixed = summary(log, "--prior-file", "printed.json")
    assert "fixed" in fixed["options"]["family"]
    mean = learned["prior"]["components"][0]["mean"]
    assert fixed["prior"]["components"][0]["mean"] == pytest.approx(mean)
    finite = summary(log, "--prior", "finite", "--prior-file=two.json", "--prior-file=printed.json")
    assert [c["weight"] for c in finite["candidates"]] == pytest.approx([1 / 3] * 3)
    for content, word in [
        ("{", "not JSON"),
        ('{"componets": []}', 'did you mean "components"'),
        ("[3]", "expected an object"),
        ('{"noise_variance": 1, "noise_variance": 2}', '"noise_variance" comes twice'),
        ('{"components": [{"covariance": [[1], [0, 0, 1]]}]}', "rows of 1 and of 3"),
        ('{"rows": ' + "[" * 100_000 + "]" * 100_000 + ', "prior": {}}', "nested"),
    ]:
        (log.parent / "bad.json").write_text(content)
        message = run("replay", log, "--prior-file", "bad.json", check=False).stderr
        assert "bad.json" in message
        assert word in message


def test_experts_have_no_label(run, predictions):
    text = predictions("-", "--loss", "experts", stdin="task,p,q\na,0,1\na,0,1\n")
    assert [line.split(",")[1] for line in text.splitlines()[1:]] == ["", ""]
    first, second = column(text, "mean")
    assert first == pytest.approx(0.5)
    assert second < first
