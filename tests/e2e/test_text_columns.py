"""What a table's text columns become, and click logs from end to end."""

import csv
import gzip
import io
import json
import math
import random

import pytest

CLICKS = ("--label", "click", "--loss", "logistic")
IDS = (*CLICKS, "--shared", "ad", "--tags", "topics")


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def click_rows(count=3000):
    """The site matters most, and the hour not at all."""
    draw = random.Random(1)
    effects = [draw.gauss(0, 1.5) for _ in range(60)]
    rows = []
    for _ in range(count):
        site, topics = draw.randrange(60), draw.sample("abcdef", draw.randrange(4))
        score = effects[site] + 0.7 * ("a" in topics) - 0.5
        rows.append(
            {
                "click": int(draw.random() < 1 / (1 + math.exp(-score))),
                "site": f"s{site}",
                "ad": draw.choice(["", *map(str, range(100, 140))]),
                "hour": f"h{draw.randrange(4)}",
                "topics": "|".join(topics),
            }
        )
    return rows


ROWS = click_rows()


@pytest.fixture
def clicks(tmp_path):
    (tmp_path / "clicks.csv").write_text(as_csv(ROWS))
    return "clicks.csv"


@pytest.fixture
def uses(run):
    def uses(text, *flags):
        result = json.loads(run("replay", "-", "--json", *flags, stdin=text).stdout)
        return {column["name"]: column["use"] for column in result["columns"]}

    return uses


def with_column(values, name="c"):
    return as_csv([{"task": f"t{i % 3}", "y": i % 5, name: v} for i, v in enumerate(values)])


@pytest.mark.parametrize(
    "values",
    [
        ["fr", "de", "", "NA"],
        ["item_12", "item_7"],
        ["v266", "v1244"],
        ["商品1", "商品2"],
        ["68fd1e64", "a5db9164", "05db9164", "8cf07265", "be589b51", "12345678"],
        ["18-24", "25-34", "35-44", "65+"],
        ["Private", "?", "State-gov"],
        ["1.10.0", "2.0.13", "1.2.3"],
        ["10.0.0.1", "192.168.100.200", "172.16.4.20"],
    ],
)
def test_plain_text_needs_no_flag(uses, values):
    assert uses(with_column(values)) == {"c": "own"}


@pytest.mark.parametrize(
    "values",
    [
        [1.5, 2, "oops", 4],
        [0, 1] * 50 + ["?", "n.a.", "x", "void", "unknown"],
        ["unknown"] * 50 + [3, 4],
        ["true", "false", "maybe"],
        ["2024-03-14", "2024-03-15"],
        ["14 Mar 2024", "2 April 2024"],
        ["09:30", "9:45 PM"],
        ["$5", "$7"],
        ["USD 5", "R$ 7"],
        ["5 kg", "7kg"],
        ["1,234", "12,34.5"],
        ["#DIV/0!", "-"],
        ["1.234.567", "1.23.567"],
        ["14.03.2024", "1.4.2024"],
    ],
)
def test_what_may_be_a_quantity_is_never_text(read, values):
    result = read(with_column(values), check=False)
    assert result.returncode == 1
    assert 'column "c"' in result.stderr


def test_numbers_after_a_long_run_of_one_word_get_a_warning(read):
    result = read(with_column(["unknown"] * 2000 + [3.5]))
    assert 'row 2002, column "c": "3.5" is read as text' in result.stderr


@pytest.mark.parametrize("values", [[""] * 2000 + ["sale"], [1.1, 1.2, "1.10.0"]])
def test_a_column_that_is_not_known_for_text_gets_the_flag(run, uses, values):
    table = with_column(values)
    assert '--shared "c"' in run("replay", "-", stdin=table, check=False).stderr
    assert uses(table, "--shared", "c") == {"c": "shared"}


def test_long_values_are_shared(run, summary, tmp_path):
    urls = ["u" * 5000 + end for end in "ab" * 10]
    (tmp_path / "long.csv").write_text(with_column(urls))
    assert summary("long.csv")["shared"][0]["values"] == 2
    late = run("replay", "-", stdin=with_column(["a", "b"] * 1000 + urls), check=False)
    assert 'pass --shared "c"' in late.stderr
    huge = run("replay", "-", stdin=with_column(["u" * 17_000]), check=False)
    assert "limit of 16384 bytes" in huge.stderr


def test_a_forgotten_task_is_refused(run, summary, tmp_path):
    (tmp_path / "log.csv").write_text("uid,y\nann,2\nbob,3\n")
    state = ("log.csv", "--data-dir", "state")
    run("replay", *state, "--task", "uid", "--shared", "uid")
    assert 'none is "all"' in run("replay", *state, check=False).stderr
    assert summary(*state, "--task", "uid")["tasks"] == 2


def test_a_task_half_life_keeps_more_columns_own_and_warns_of_the_rest(run, uses):
    table = with_column([f"v{i % 100}" for i in range(200)])
    fading = ("--task-half-life", 50)
    assert uses(table, *fading) == {"c": "own"}
    assert "fade" not in run("replay", "-", *fading, stdin=table).stderr
    assert "fade" not in run("replay", "-", stdin=table).stderr
    warned = run("replay", "-", *fading, "--shared", "c", stdin=table).stderr
    assert warned.count("do not fade") == warned.count("--prior-half-life") == 1
    both = (*fading, "--prior-half-life", 50)
    assert "fade" not in run("replay", "-", *both, "--shared", "c", stdin=table).stderr
    assert uses(table, "--prior-half-life", 50) == {"c": "shared"}


def test_a_catalogues_shared_columns_count_in_recommending(run):
    draw = random.Random(3)
    rows = []
    for item in range(600):
        genre, maker = draw.choice(["folk", "jazz"]), draw.choice(["007", "8"])
        y = 2 * (genre == "jazz") + (maker == "8") + draw.gauss(0, 0.1)
        rows.append({"item": item, "genre": f"{genre}|live", "maker": maker, "site": "", "y": y})
    state = ("--data-dir", "state")
    flags = ("--item", "item", "--tags", "genre", "--shared", "maker,site")
    run("replay", "-", *flags, *state, stdin=as_csv(rows))
    films = "item,genre,Maker\na,folk|live,007\nb,folk|live,8\nc,jazz|live,007\nd,jazz|live,8\n"
    load = ("items", "--load", "-", *state)
    assert not run(*load, "--tags", "genre", stdin=films + "e,jazz,\n").stderr
    listed = csv.DictReader(io.StringIO(run("items", "--only", "a,e", *state).stdout))
    assert [row["features"] for row in listed] == ["genre=folk|genre=live|maker=007", "genre=jazz"]
    top = run("recommend", "--for", "all", "--allow", "a,b,c,d", *state).stdout
    scores = {row["item"]: float(row["score"]) for row in csv.DictReader(io.StringIO(top))}
    assert [scores[item] - scores["a"] for item in "bcd"] == pytest.approx([1, 2, 3], abs=0.15)
    refused = run(*load, stdin="item,mood\na,calm\n", check=False).stderr
    assert '--tags "mood"' in refused
    assert "--shared" not in refused


def test_few_values_are_the_tasks_own_and_many_are_shared(uses):
    sizes = {"c": 32, "wide": 33, "a": 20, "b": 30}
    rows = [{"task": "t", "y": i} | {k: f"v{i % n}" for k, n in sizes.items()} for i in range(40)]
    table = as_csv(rows)
    # The task has room for 64 values, which go to the narrowest columns.
    expected = {"a": "own", "b": "own", "c": "shared", "wide": "shared"}
    assert uses(table) == uses(table, "--categorical", "a,b,c,wide") == expected
    assert set(uses(table, "--own-values", 3).values()) == {"shared"}
    for flags in (["--own-values", 0], ["--alpha", 1]):
        assert set(uses(table, *flags).values()) == {"own"}
    assert uses(table, "--shared", 5)["a"] == "shared"


def test_a_column_that_grows_is_shared_and_never_refused(uses):
    table = with_column(["a", "b"] * 1000 + [f"v{i}" for i in range(600)])
    assert uses(table) == {"c": "shared_later"}


def test_ids_are_pointed_out_with_the_flag(run):
    draw = random.Random(2)
    codes = [draw.randrange(100_000, 130_000) for _ in range(40)]
    rows = [
        {"y": i % 7, "role": draw.choice(codes), "year": 1980 + i % 40, "price": 990 + i % 40 * 500}
        for i in range(400)
    ]
    refused = run("replay", "-", stdin=as_csv(rows), check=False)
    assert 'no column "task"' in refused.stderr
    assert "pass --shared role, which" in refused.stderr
    result = run("replay", "-", "--json", stdin=as_csv([{"task": "t"} | row for row in rows]))
    assert 'column "role" looks like an id' in result.stderr
    assert "--shared role," in result.stderr
    role = {"name": "role", "use": "number", "looks_like_id": True}
    assert json.loads(result.stdout)["columns"] == [role]


def test_one_task_is_announced(run):
    table = "user,y\nann,2\nbob,3\n"
    result = run("replay", "-", stdin=table)
    assert 'all rows are the task "all"' in result.stdout
    assert "pass --task user" in result.stderr
    for typed in ("usr", "task"):
        refused = run("replay", "-", "--task", typed, stdin=table, check=False)
        assert f'no column "{typed}" for --task' in refused.stderr


def test_tags_and_gaps(read):
    table = "y,g,id\n1,b; a ;b,007\n2,,NA\n3,a;;NA,\n"
    result = read(table, "--tags", "g", "--tag-separator", ";", "--shared", "id")
    assert result.stdout == "y,g,id\n1,b|a,007\n2,,\n3,a,\n"
    assert "--na-is-text" in result.stderr
    assert read(table, "--shared", "id", "--na-is-text").stdout.splitlines()[2] == "2,,NA"
    assert "--tags g" in read("y,g\n2,Action|Comedy\n").stderr
    many = "|".join(map(str, range(5000)))
    assert "row 2" in read(f"y,g\n2,{many}\n", "--tags", "g", check=False).stderr


def test_values_that_may_be_one_are_pointed_out(read):
    assert '"g=Jazz" and "g=jazz"' in read("y,g\n2,jazz|folk\n3,pop|Jazz\n", "--tags", "g").stderr
    for written in ("1200.0", "1,200"):
        result = read(f'y,ad\n2,7\n3,"{written}"\n', "--shared", "ad")
        assert f'ids such as "{written}"' in result.stderr
    assert not read("y,version\n2,4.0\n3,4.1\n", "--shared", "version").stderr


def test_json_arrays(read):
    lines = '{"y":2,"v":[0.5,2],"ids":[7,8]}\n{"y":3,"g":["a","b"],"ids":[]}\n{"y":4,"g":"c"}\n'
    assert read(lines, "--tags", "ids").stdout.splitlines() == [
        "y,v.0,v.1,g,ids",
        "2,0.5,2,,7|8",
        "3,0,0,a|b,",
        "4,0,0,c,",
    ]
    # Elements that a flag names stay columns.
    by_place = read('{"task":"t","y":2,"g":["a","b"]}\n', "--categorical", "g.0,g.1")
    assert by_place.stdout == "task,y,g.0,g.1\nt,2,a,b\n"
    late = '{"task":"t","y":2}\n' * 2000 + '{"task":"t","y":3,"g":["a","b"],"s":5}\n'
    assert read(late, "--shared", "s").stdout.endswith("t,2,,\nt,3,a|b,5\n")
    assert '"z" for --shared' in read(late, "--shared", "z", check=False).stderr


def test_a_table_of_a_recording_is_the_same_log(run, clicks):
    run("convert", clicks, "clicks.pb", *IDS)
    rows = csv.DictReader(io.StringIO(run("convert", "clicks.pb", "-").stdout))
    assert [{"click": int(row.pop("y"))} | row for row in rows] == ROWS


def test_a_recordings_own_values_are_kept_or_give_way(run, summary):
    table = with_column([0.5, 2])
    run("convert", "-", "chosen.pb", "--own-values", 5, stdin=table)
    assert summary("chosen.pb")["options"]["shared"] == {"own_values": 5}
    run("convert", "-", "usual.pb", stdin=table)
    assert summary("usual.pb", "--alpha", 1)["options"]["shared"] == {"own_values": 512}
    assert "shared" not in summary("usual.pb", "--loss", "clipped-squared")["options"]


def test_every_way_in_gives_the_same_predictions(run, predictions, clicks, server, tmp_path):
    expected = predictions(clicks, *IDS)
    assert expected.splitlines()[1].startswith("all,")
    (tmp_path / "clicks.gz").write_bytes(gzip.compress(as_csv(ROWS).encode()))
    lists = [row | {"topics": row["topics"].split("|")} for row in ROWS]
    (tmp_path / "clicks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in lists))
    (tmp_path / "turned.csv").write_text(as_csv([dict(reversed(row.items())) for row in ROWS]))
    run("convert", clicks, "clicks.pb", *IDS)
    for way in (
        ("clicks.gz", *IDS, "--threads", 2),
        ("clicks.jsonl", *CLICKS, "--shared", "ad"),
        ("turned.csv", *IDS),
        ("clicks.pb",),
        (clicks, *IDS, "--server", server.address),
        (clicks, *IDS, "--compare"),
    ):
        assert predictions(*way) == expected, way


def test_an_existing_model_keeps_its_shared_columns(run, predictions, clicks):
    whole = predictions(clicks, *IDS).splitlines()
    state = ("--data-dir", "state", "--producer", "p")
    predictions("-", *IDS, *state, stdin=as_csv(ROWS[:1024]))
    rest = predictions(clicks, "--label", "click", "--tags", "topics", *state)
    assert rest.splitlines()[1:] == whole[1025:]

    more = ("replay", "-", "--label", "click", "--data-dir", "state")
    assert (
        '"hour", "topics", which these rows go without'
        in run(*more, stdin="click,ad\n1,7\n").stderr
    )
    refused = run(*more, "--shared", "new", stdin="click,ad,new\n1,7,8\n", check=False)
    assert 'without the shared column "new"' in refused.stderr
    refused = run(*more, stdin="click,ad,who\n1,7,ann\n", check=False)
    assert 'no column "task"' in refused.stderr


def test_rows_with_shared_columns_are_taken_back(run, summary, clicks):
    run("replay", clicks, *IDS, "--data-dir", "state")
    last = as_csv([dict(reversed(row.items())) for row in ROWS[-20:]])
    run("convert", "-", "last.pb", *IDS, stdin=last)
    assert summary("last.pb", "--retract", "--data-dir", "state")["retracted_rows"] == 20


def test_results_show_what_matters(run, summary, clicks, tmp_path):
    result = summary(clicks, *IDS, "--data-dir", "state", "--report", "out.html")
    assert result["one_task"]
    assert (result["shared"][0]["columns"], result["shared"][0]["values"]) == (["site"], 60)
    assert result["score"]["loss"] < result["score"]["isolation"]["loss"] - 0.1
    assert result["shared_memory"]["evicted_values"] == 0
    assert "Which columns and pairs matter" in (tmp_path / "out.html").read_text()
    shown = run("inspect", "--data-dir", "state").stdout
    assert shown.split("column or pair")[1].splitlines()[1].startswith("site ")
    assert all(len(g["columns"]) == 1 for g in summary(clicks, *IDS, "--pairs", "none")["shared"])


def test_memory_is_bounded_and_names_stay_text(run, tmp_path):
    table = "y,<i>\n" + "".join(f"{i % 3},v{i}\n" for i in range(10_000))
    result = run("replay", "-", "--shared-memory", "64KiB", "--report", "out.html", stdin=table)
    assert "of the rarest were dropped" in result.stdout
    assert "comes twice" in result.stderr
    page = (tmp_path / "out.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert "64KiB" in run("replay", "-", "--shared-memory", "9KiB", stdin=table, check=False).stderr
