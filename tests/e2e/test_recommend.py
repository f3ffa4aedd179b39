"""The commands `recommend` and `items`, their verbs over HTTP, and the demo."""

import csv
import gzip
import io
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
# From the worst to the best.
FILMS = ["dull", "007", "=1+1", "Good, The", "é", "best"]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def lists(text):
    found = {}
    for row in table(text):
        found.setdefault(row["task"], []).append(row["item"])
        assert int(row["rank"]) == len(found[row["task"]])
    return found


@pytest.fixture
def shop(run, start, tmp_path):
    """A server on which 30 users rate each film at about its place. Ann has rated only the best."""
    random = np.random.default_rng(1)
    rows = [
        (f"u{user}", film, round(place + random.normal(0, 0.2), 2))
        for user in range(30)
        for place, film in enumerate(FILMS)
    ]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("user", "film", "y"), *rows, ("ann", "best", 5)])
    server, web = start()
    run("replay", "log.csv", "--task", "user", "--item", "film", "--server", server.address)

    def command(*words, **options):
        return run(*words, "--server", server.address, **options)

    command.web = web
    return command


def test_lists_are_best_first_and_ids_stay_text(shop):
    result = shop("recommend", "--for", "ann,-1", "--for", "ann", "--top", 5)
    rest = ["é", "Good, The", "'=1+1", "007"]
    assert lists(result.stdout) == {"ann": [*rest, "dull"], "'-1": ["best", *rest]}
    assert """1 task had no rows in the model, and got the list for a newcomer (first: "-1")""" in (
        result.stderr
    )
    replied = shop.web.call("Recommend", {"task": "ann", "k": 5})
    assert [float(row["score"]) for row in table(result.stdout)[:5]] == replied["scores"]

    for row in table(shop("recommend", "--for", "ann", "--parts").stdout):
        parts = [float(value) for name, value in row.items() if name.startswith("part_")]
        assert (len(parts), sum(parts)) == (5, pytest.approx(float(row["score"])))


def test_tasks_come_from_a_log_a_recording_or_a_list(shop, run, tmp_path):
    def tasks(*flags, **options):
        return list(lists(shop("recommend", "--include-had", *flags, **options).stdout))

    everyone = [f"u{user}" for user in range(30)] + ["ann"]
    assert tasks("--for-file", "log.csv", "--task", "user") == everyone
    run("convert", "log.csv", "log.pb", "--task", "user", "--item", "film")
    assert tasks("--for-file", "log.pb") == everyone
    for text, flags in [
        ('\ufeffu2\r\n\r\n"u1"\r\nu2\r\n', []),
        ("note;User\nany text;u2\n;u1\n", ["--task", "user"]),
        ("a,u2\na,u1\n", ["--task", 2]),
        ('{"user": "u2", "a": "x"}\n{"user": "u1", "b": "y"}\n', ["--task", "user"]),
    ]:
        assert tasks("--for-file", "-", *flags, stdin=text) == ["u2", "u1"]

    many = [str(task) for task in range(600)]
    shop("recommend", "--for-file", "-", "--out", "top.csv.gz", "--top", 1, stdin="\n".join(many))
    written = gzip.decompress((tmp_path / "top.csv.gz").read_bytes()).decode()
    assert list(lists(written).items()) == [(task, ["best"]) for task in many]


def test_items_are_allowed_and_excluded(shop, tmp_path):
    (tmp_path / "stock.csv").write_text('n,film\n1,"Good, The"\n2,dull\n3,best\n4,gone\n5,007\n')
    stock = ("--allow-file", "stock.csv", "--item", "film")
    result = shop("recommend", "--for", "ann", *stock, "--exclude", "007")
    assert lists(result.stdout) == {"ann": ["Good, The", "dull"]}
    assert 'lacks these allowed items: "gone"' in result.stderr
    assert "1 task had fewer than 10 items" in result.stderr
    for nothing in (["--allow", ""], ["--allow-file", "-"]):
        assert shop("recommend", "--for", "ann", *nothing).stdout == "task,rank,item,score\n"
    assert shop.web.call("Recommend", {"allow": {}})["items"] == []


def test_policies_reach_the_model(shop):
    def first(*flags):
        return table(shop("recommend", "--for", "ann", "--top", 1, *flags).stdout)[0]

    assert float(first("--policy", "upper-bound", "--level", 0.99)["score"]) > float(
        first()["score"]
    )
    drawn = first("--policy", "thompson", "--seed", 7, "--propensities")
    asked = {"task": "ann", "k": 1, "policy": "POLICY_THOMPSON", "seed": 7}
    reply = shop.web.call("Recommend", asked | {"wantPropensities": True})
    assert [float(drawn["score"]), float(drawn["propensity"])] == (
        reply["scores"] + reply["propensities"]
    )


def test_a_fresh_list_can_be_logged_and_repeated(shop):
    policy = ("--top", 3, "--policy", "thompson", "--exploration", 0.5, "--propensities")
    log = table(shop("recommend", "--for", "ann,bob", "--fresh", *policy).stdout)
    assert ",".join(log[0]) == "task,rank,item,score,propensity,slot_propensity,seed"
    assert log[0]["seed"] == log[2]["seed"] != log[3]["seed"]
    again = shop("recommend", "--for", "bob", "--seed", log[3]["seed"], *policy)
    assert table(again.stdout) == log[3:]

    asked = {"task": "ann", "policy": "POLICY_THOMPSON", "exploration": 0.5}
    asked |= {"wantPropensities": True}
    reply = shop.web.call("Recommend", asked | {"fresh": True})
    assert len(reply["slotPropensities"]) == 5
    # As text, and as the double that JavaScript would make of it.
    for seed in (reply["seed"], float(reply["seed"])):
        assert shop.web.call("Recommend", asked | {"seed": seed}) == reply

    floor = table(shop("recommend", "--for", "ann", "--exploration", 1, "--propensities").stdout)
    assert [float(row["slot_propensity"]) for row in floor] == pytest.approx([0.2] * 5)


def test_lists_with_their_rewards_are_a_log_for_evaluate(shop, summary, tmp_path):
    policy = ("--top", 2, "--exploration", 0.5, "--seed", 1, "--propensities")
    visitors = "\n".join(f"v{visitor}" for visitor in range(3000))
    log = table(shop("recommend", "--for-file", "-", *policy, stdin=visitors).stdout)
    places = {film: place for place, film in enumerate(FILMS)}
    with (tmp_path / "shown.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [*log[0], "y"])
        writer.writeheader()
        writer.writerows(row | {"y": places[row["item"].removeprefix("'")]} for row in log)
    columns = ("--item", "item", "--position", "rank", "--propensity", "slot_propensity")
    unused = ("--ignore", "score,propensity,seed")
    result = summary("shown.csv", *columns, *unused, "--policy", "uniform", command="evaluate")
    # The lists' own mean is over 3.5.
    assert result["estimates"]["ips"]["value"] == pytest.approx(2.5, abs=0.1)


def test_a_failed_run_leaves_the_old_file(shop, tmp_path):
    (tmp_path / "top.csv").write_text("yesterday's")
    before = set(tmp_path.iterdir())
    late_fault = "user,n\n" + "".join(f"{task},1\n" for task in range(400)) + "x\n"
    for flags, stdin, message in [
        (["--for-file", "-", "--task", "user"], late_fault, "row 402 has 1 cell"),
        (["--for-file", "log.csv"], "", "give the column of ids to --task"),
        (["--for-file", "-"], "user\tfilm\n", "give the column of ids to --task"),
        (["--for-file", "log.csv", "--task", "usr"], "", 'did you mean "user"'),
        (["--task", "ann"], "", "say which tasks"),
        (["--for", "ann", "--fresh"], "", "need --policy thompson or --exploration"),
        (["--for", "ann", "--fresh", "--seed", 0], "", "--fresh does not go with --seed"),
        (["--for", "ann", "--exploration", 5], "", "--exploration is a probability"),
        (["--for", "ann", "--model", "other"], "", 'no model "other"'),
    ]:
        result = shop("recommend", "--out", "top.csv", *flags, stdin=stdin, check=False)
        assert result.returncode == 1
        assert message in result.stderr
    assert (tmp_path / "top.csv").read_text() == "yesterday's"
    assert set(tmp_path.iterdir()) == before


def test_the_catalogue_is_loaded_and_listed(shop):
    films = "id;title;price;kind;genres\nbest;B;2,5;short;jazz|folk\nnew;N;0;long;jazz\n"
    columns = ("--item", "id", "--ignore", "title", "--categorical", "kind", "--tags", "genres")
    assert shop("items", "--load", "-", *columns, stdin=films).stdout == (
        "Loaded 2 items, 1 of them new\n"
    )
    listed = table(shop("items").stdout)
    assert [(row["item"].lstrip("'"), int(row["rows"])) for row in listed] == list(
        zip([*FILMS, "new"], [30] * 5 + [31, 0], strict=True)
    )
    np.testing.assert_allclose(np.diff([float(row["effect"]) for row in listed[:6]]), 1, atol=0.3)
    assert listed[5]["features"] == "genres=folk|genres=jazz|kind=short|price:2.5"
    assert table(shop("items", "--only", "new").stdout) == listed[6:]
    assert "Catalogue: 7 items, 2 with features and 0 retired" in shop("inspect").stdout

    # More categories than a model has features, and more items than a page.
    many = "item,maker\n" + "".join(f"i{i},m{i % 600}\n" for i in range(10_001))
    shop("items", "--load", "-", "--categorical", "maker", stdin=many)
    last = table(shop("items").stdout)[-1]
    assert (last["item"], last["features"]) == ("i10000", "maker=m400")


def test_a_bad_table_names_its_line_and_changes_nothing(shop):
    before = shop("items").stdout
    for text, message in [
        ("item,price\nbest,1\nnew,cheap\n", 'row 3, column "price": "cheap" is not a number'),
        ("item,price\nbest,1\nnew,\n", 'row 3, column "price": an empty cell'),
        ("item,price\nnew,1\nnew,2\n", 'rows 2 and 3 both have the item "new"'),
        ("item,intercept\nnew,1\n", 'row 2: features.numbers key "intercept" is reserved'),
        ("id,price\nnew,1\n", 'no column "item" for --item'),
    ]:
        result = shop("items", "--load", "-", stdin=text, check=False)
        assert result.returncode == 1
        assert message in result.stderr
    assert shop("items").stdout == before


def test_choices_give_tastes_and_retiring_lasts(run):
    def command(*words, **options):
        return run(*words, "--data-dir", "state", **options)

    def best():
        return lists(command("recommend", "--for", "new", "--top", 3).stdout)["new"]

    run("simulate", "plays.csv", "--loss", "choice", "--tasks", 400, "--rows", 8, "--items", 80)
    command("replay", "plays.csv", "--item", "item", "--loss", "choice")
    similar = table(command("items", "--similar", "jazz-1", "--top", 3).stdout)
    assert [row["similar"].split("-")[0] for row in similar] == ["jazz"] * 3

    first, second, third = best()
    assert command("items", "--retire", f"{first},{second}").stdout == "Retired 2 items\n"
    assert best()[0] == third
    mistyped = command("items", "--restore", f"{first},jaz-1", check=False)
    assert '"jaz-1" is not in the catalogue' in mistyped.stderr
    assert command("items", "--restore-file", "-", stdin=f"{second}\n{third}\n").stdout == (
        "Restored 1 item, and left 1 as before\n"
    )
    assert best()[:2] == [second, third]


def test_http_counts_an_update_once_and_measures_the_verbs(shop):
    web = shop.web
    numbered = {"Priorstream-Producer": "p", "Priorstream-Sequence": "1"}
    update = {"items": [{"item": "best", "retired": True}, {"item": "new"}]}
    assert web.call("UpdateItems", update, numbered) == {"added": "1"}
    assert web.call("UpdateItems", {"items": [{"item": "best", "retired": False}]}, numbered) == {}
    assert web.call("Recommend", {"k": 1})["items"] == ["é"]
    page = web.call("ListItems", {"start": 5, "limit": 1})
    assert ([item["retired"] for item in page["items"]], page["next"]) == ([True], "6")
    assert web.post("ListItems", {"items": ["gone"]})[0] == 404
    assert web.post("Recommend", {"k": 10_001})[0] == 400
    metrics = web.send("GET", "/metrics")[1]
    assert 'priorstream_requests_total{code="OK",verb="Recommend"} 1\n' in metrics
    assert 'priorstream_requests_total{code="NOT_FOUND",verb="ListItems"} 1\n' in metrics


def test_a_few_bytes_cannot_ask_for_endless_parts(web):
    names = [f"{i:01000}" for i in range(50)]
    web.call("CreateModel", {"model": "wide", "options": {"features": names}})
    status, reply = web.post(
        "Predict", {"model": "wide", "rows": {"named": [{}] * 999}, "wantParts": True}
    )
    assert status == 400
    # 32 MiB / (256 + 51 * 64 + 50 * 1000)
    assert "at most 626 in one request" in reply["message"]

    web.call("CreateModel", {"model": "other", "options": {"loss": {"zeroOne": {}}}})
    _, reply = web.post("Predict", {"model": "other", "rows": {"count": 1}, "wantParts": True})
    assert "want_parts is not available" in reply["message"]


@pytest.mark.slow
def test_the_demo_gives_two_users_different_and_better_lists(binary, tmp_path):
    script = ROOT / "docs/examples/two_users.sh"
    text = subprocess.run([script, binary, tmp_path], capture_output=True, text=True, check=True)
    first, second = re.findall(r"recommended: (.*)", text.stdout)
    assert first.count("jazz") >= 6
    assert second.count("metal") >= 6
    recommended, popular = map(float, re.findall(r"([\d.]+)%", text.stdout))
    assert recommended > 2 * popular > 0
