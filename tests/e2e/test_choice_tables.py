"""Tables of what was chosen, which have no label, and the flag --factors."""

import pytest

CHOICE = ["--task", "user", "--item", "item", "--loss", "choice"]
NUMBERED = ["--task", 1, "--item", 2, "--loss", "choice"]
RATED = "user,item,rating,time\nann,7,4,100\nbob,8,0,200\n"


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("user,item\nann,7\nbob,8\n", CHOICE),
        ("Plays by user\nITEM;User\n7;ann\n8;bob\n", CHOICE),
        ("task,item\nann,7\nbob,8\n", ["--loss", "choice"]),
        ("who,what\nann,7\nbob,8\n", NUMBERED),
        ("who,what,\nann,7,\nbob,8,\n", NUMBERED),
        ("ann,7\nbob,8\n", NUMBERED),
        ('{"user": "ann", "item": 7}\n{"item": 8, "user": "bob"}\n', CHOICE),
    ],
)
def test_two_columns_are_enough(read, content, flags):
    assert read(content, *flags).stdout == "task,item\nann,7\nbob,8\n"


def test_a_first_row_of_text_is_not_guessed_to_be_a_header(read):
    assert "a header or data" in read("ann,tea\nbob,milk\n", *NUMBERED, check=False).stderr
    rows = "ann,tea\nbob,milk\nann,milk\n"
    assert read(rows, *NUMBERED).stdout == "task,item\n" + rows


def test_other_columns_are_named_and_ignored(read):
    for flags in ([], ["--label", "rating"]):
        result = read(RATED, *CHOICE, *flags)
        assert result.stdout == "task,item\nann,7\nbob,8\n"
        assert 'ignored the columns "rating", "time"' in result.stderr
    assert read(RATED, *CHOICE, "--ignore", "rating,time").stderr == ""
    assert "no features" in read(RATED, *CHOICE, "--features", "rating", check=False).stderr
    late = read('{"user": "a", "item": 1}\n{"user": "a", "item": 2, "stars": 5}\n', *CHOICE)
    assert late.stdout == "task,item\na,1\na,2\n"
    assert 'ignored the column "stars"' in late.stderr


def test_weights_and_times_pass_through_a_recording(run):
    used = ["--weight", "rating", "--time", "time"]
    assert run("convert", "-", "log.pb", *CHOICE, *used, stdin=RATED).stderr == ""
    header, ann = "task,item,time,weight\n", "ann,7,1970-01-01T00:01:40Z,4\n"
    assert run("convert", "log.pb", "-").stdout == header + ann + "bob,8,1970-01-01T00:03:20Z,0\n"
    assert run("convert", "log.pb", "-", "--until", 150).stdout == header + ann
    assert "stand in" in run("replay", "log.pb", "--loss", "squared", check=False).stderr


def test_a_missing_label_points_to_choices_if_there_are_items(read):
    def error(content, *flags):
        return read(content, *flags, check=False).stderr

    assert "--loss choice" in error("task,song\na,b\n", "--item", "song")
    assert "--loss choice" in error("task,item\na,b\n")
    assert "--loss choice" in error("1,2\n3,4\n", "--task", 1, "--item", 2)
    assert "--loss choice" not in error("task,x\na,1\n")


def test_equal_labels_point_to_choices(run):
    def warnings(*labels):
        content = "task,item,y\n" + "".join(f"a,{i},{y}\n" for i, y in enumerate(labels))
        table = run("convert", "-", "log.pb", "--item", "item", stdin=content).stderr
        return table, run("replay", "log.pb").stderr

    for text in warnings(*[1] * 9):
        assert "the label is 1 in all 9 rows" in text
        assert "--loss choice" in text
    assert warnings(*[1] * 8, 2) == ("", "")


@pytest.mark.parametrize(
    ("flags", "factors"),
    [([], {"automatic": True}), (["--factors", 0], {}), (["--factors", 3], {"count": 3})],
)
def test_factors_of_a_table_and_of_its_recording(run, summary, tmp_path, flags, factors):
    (tmp_path / "log.csv").write_text("task,item,y\na,x,1\nb,x,3\nb,z,2\n")
    run("convert", "log.csv", "plain.pb", "--item", "item")
    run("convert", "log.csv", "flagged.pb", "--item", "item", *flags)
    result = summary("log.csv", "--item", "item", *flags, "--compare")
    assert result["options"]["factors"] == factors
    assert {"pooled", "isolation"} <= set(result["score"])
    assert summary("plain.pb", *flags, "--compare") == summary("flagged.pb", "--compare") == result
    assert "factors" not in summary("plain.pb", "--trail", 0)["options"]
