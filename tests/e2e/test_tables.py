"""Tables as people save them. `convert` to CSV shows exactly what was read."""

import csv
import io
import json
import unicodedata

import pytest

CLEAN = "task,y,x,z\nJosé,1.5,-0.25,1\n007,2,1500,0\n7,0.125,3,1\n"
LINES = CLEAN.splitlines()
ROWS = [line.split(",") for line in LINES]
BODY = CLEAN.split("\n", 1)[1]


def joined(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


SAME = {
    "byte-order mark": ("\ufeff" + CLEAN,),
    "CRLF": (CLEAN.replace("\n", "\r\n"),),
    "CR": (CLEAN.replace("\n", "\r"),),
    "no final line end": (CLEAN.rstrip(),),
    "tabs": (joined(ROWS, "\t"),),
    "bars": (joined(ROWS, "|"),),
    "double colons": (joined(ROWS, "::"),),
    "semicolons": (joined(ROWS, ";"),),
    "decimal commas": (joined(ROWS, ";").replace(".", ","),),
    "quoted decimal commas": (joined([f'"{c}"'.replace(".", ",") for c in row] for row in ROWS),),
    "quotes": (joined([f'"{cell}"' for cell in row] for row in ROWS).rstrip(),),
    "spaces": (joined(ROWS, " , "),),
    "spaces and quotes": (joined(([f'"{cell}"' for cell in row] for row in ROWS), ", "),),
    "capitals": ("TASK,Y,x,z\n" + BODY,),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),),
    "title": ("Ratings, as exported\n\n" + CLEAN,),
    "padded title": ("Ratings 2024,,,\n" + CLEAN,),
    "title with a stray quote": ('"Best" ratings\n' + CLEAN, "--skip-rows", 1),
    "sep line": ("sep=;\n" + joined(ROWS, ";"),),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"),),
    "joined files": (joined([*ROWS[:2], ROWS[0], *ROWS[2:]]),),
    "decomposed accents": (unicodedata.normalize("NFD", CLEAN),),
    "number forms": (
        "task,y,x,z\nJosé,+1.50,\u22120.25,TRUE\n007,2.,1.5E3,false\n7,.125,3,True\n",
    ),
    "column order": (joined([row[2], row[1], row[3], row[0]] for row in ROWS),),
    "no header": (BODY, "--columns", "task,y,x,z"),
    "numbered columns": ("who,what,x,z\n" + BODY, "--task", 1, "--label", 2),
    "index column": (joined([str(i or ""), *row] for i, row in enumerate(ROWS)), "--ignore", 1),
    "spaces as delimiter": (joined(ROWS, " "), "--delimiter", " "),
    "spaces, detected": (joined(ROWS, " "),),
    "columns lined up": (joined(([cell.rjust(7) for cell in row] for row in ROWS), " "),),
    "spaces and quotes, detected": (joined(([f'"{cell}"' for cell in row] for row in ROWS), " "),),
    "spaces without a header": (joined(ROWS[1:], " "), "--columns", "task,y,x,z"),
    "control-A": (joined(ROWS, "\x01"),),
    "unit separators": (joined(ROWS, "\x1f"),),
    "colons": (joined(ROWS, ":"),),
    "carets": (joined(ROWS, "^"),),
    "tildes": (joined(ROWS, "~"),),
    "JSON Lines": (
        '\ufeff{"task": "José", "y": 1.5, "x": -0.25, "z": true}\r\n\r\n'
        '{"x": 1.5e3, "y": "2", "task": "007"}\n{"task": 7, "y": 0.125, "x": 3, "z": 1}',
    ),
}


@pytest.mark.parametrize("variant", SAME)
def test_ordinary_variant_reads_as_the_clean_table(read, variant):
    assert read(*SAME[variant]).stdout == CLEAN


HEAD = "task,y,x\na,1,2\n"
REFUSED = {
    "empty cell": (HEAD + "b,1,\n", [], ["row 3", '"x"', "empty", "--missing"]),
    "NA": (HEAD + "b,NA,1\n", [], ["row 3", '"y"', '"NA"', "--missing"]),
    "NaN": (HEAD + "b,1,nan\n", [], ["row 3", '"x"', "--missing"]),
    "infinity": (HEAD + "b,-inf,1\n", [], ["row 3", '"y"', "finite"]),
    "huge": (HEAD + "b,1,1e200\n", [], ["row 3", '"x"', '"1e200"']),
    "overflow": (HEAD + "b,1,1e999\n", [], ["row 3", '"x"', '"1e999"']),
    "hexadecimal": (HEAD + "b,0x10,1\n", [], ["row 3", '"0x10"']),
    "empty id": (HEAD + ",1,1\n", [], ["row 3", '"task"']),
    "NA id": (HEAD + "NA,1,1\n", [], ["row 3", "--na-is-text"]),
    "long id": (HEAD + "b" * 2000 + ",1,1\n", [], ["row 3", "1024"]),
    "text among numbers": (HEAD + "b,1,fr\n", [], ["row 3", '"x"', '"fr"', "--categorical"]),
    "text as a feature": ("task,y,c\na,1,fr\n", ["--features", "c"], ['"fr"', "--categorical"]),
    "date column": ("task,y,day\na,1,2024-03-14\n", [], ['"day"', "--time"]),
    "currency": (HEAD + "b,1,$5\n", [], ["row 3", "currency"]),
    "misplaced thousands": (HEAD + 'b,1,"12,34.5"\n', [], ["row 3", "thousands"]),
    "quoted thousands": (HEAD + 'b,1,"1,234"\n', [], ["row 3", "--decimal"]),
    "ambiguous comma": ("task;y\na;1,234\n", [], ["row 2", "ambiguous", "--decimal ','"]),
    "ambiguous point": ("task;y\na;1.234\n", [], ["row 2", "ambiguous", "--decimal '.'"]),
    "both marks": ("task;y\na;1.234\nb;2,5\n", [], ["row 2", "decimal mark"]),
    "extra cell": (HEAD + "b,1,234,5\n", [], ["row 3", "4 cells", "--delimiter"]),
    "extra cell before an empty one": (HEAD + "b,1,250,\n", [], ["row 3", "4 cells"]),
    "JSON mistyped ignore": ('{"task":"a","y":1,"age":1}', ["--ignore", "aeg"], ['"age"']),
    "short row": (HEAD + "b,1\n", [], ["row 3", "2 cells"]),
    "open quote": (HEAD + '"b,1,2\nc,1,2\n', [], ["row 3", "quote"]),
    "stray quote": (HEAD + '"b"c,1,2\n', [], ["row 3", "quote"]),
    "line after a quoted break": (HEAD + '"b\nc",1,2\nd,1,?\n', [], ["row 5"]),
    "totals": (HEAD + "b,2,2\nTotal,3,4\n", [], ["row 4", "is a row of totals"]),
    "units": ("task,y,x\n,stars,kg\na,1,2\n", [], ["row 2", "row of units", "--skip-rows 2"]),
    "data above the header": ("a,1,2\n" + HEAD, [], ["--skip-rows 1"]),
    "no header": ("a,1,2\nb,3,4\n", [], ["--columns", "--task 1"]),
    "title without a header": (
        "Ratings,,\n\na,1,2\n",
        ["--task", 1, "--label", 2],
        ["--skip-rows 2"],
    ),
    "counted header": ("0,1,2\n5,1,2\n", ["--task", 1, "--label", 2], ["--columns"]),
    "unnamed column": (",task,y\n0,a,1\n", [], ["column 1", "--ignore 1"]),
    "twin columns": ("task,y,x,x\na,1,2,3\n", [], ["3 and 4", '"x"']),
    "twin labels": ("task,y,y\na,1,2\n", [], ["2 and 3", "--label"]),
    "mistyped column": (HEAD, ["--task", "tsak"], ['did you mean "task"']),
    "mistyped ignore": (HEAD, ["--ignore", "q"], ['"q"', "--ignore"]),
    "label as feature": (HEAD, ["--features", "x,y"], ['"y"', "--label", "--features"]),
    "empty": ("", [], ["empty"]),
    "Latin-1": ((HEAD + "José,1,2\n").encode("latin-1"), [], ["row 3", "UTF-8"]),
    "UTF-16": (HEAD.encode("utf-16"), [], ["UTF-8"]),
    "negative weight": (HEAD + "b,1,-1\n", ["--weight", "x"], ["row 3", '"x"', "negative"]),
    "logistic label": (HEAD + "b,2,1\n", ["--loss", "logistic"], ["row 3", '"2"', "0 or 1"]),
    "Poisson label": (HEAD + "b,0.5,1\n", ["--loss", "poisson"], ["row 3", '"0.5"', "count"]),
    "expert's loss": ("task,p,q\na,0,1.5\n", ["--loss", "experts"], ['"q"', "--loss-bound"]),
    "local date": ("task,y,t\na,1,01/02/2024\n", ["--time", "t"], ["row 2", "ISO 8601"]),
    "two-digit year": ("task,y,t\na,1,01-02-03\n", ["--time", "t"], ["row 2", "ISO 8601"]),
    "no such day": ("task,y,t\na,1,2023-02-30\n", ["--time", "t"], ["row 2", "not exist"]),
    "milliseconds": ("task,y,t\na,1,1710408600000\n", ["--time", "t"], ["--time-unit"]),
    "too many categories": (
        "task,y,page\n" + "".join(f"a,1,p{i}\n" for i in range(600)),
        ["--categorical", "page", "--own-values", 0],
        ["row 514", '"page"', "--item"],
    ),
    "too many features": (
        joined([["task", "y", *(f"x{i}" for i in range(513))], ["1"] * 515]),
        [],
        ["513", "512"],
    ),
    "JSON null": ('{"task":"a","y":1,"x":null}\n', [], ["row 1", '"x"', "--missing"]),
    "JSON without a label": ('{"task":"a","y":1}\n{"task":"a"}\n', [], ["row 2", '"y"']),
    "JSON twin keys": ('{"task":"a","y":1,"y":2}\n', [], ["row 1", "twice"]),
    "JSON cut short": ('{"task":"a","y":1}\n{"task":"a","y":1\n', [], ["row 2", "one whole JSON"]),
    "two JSON objects": ('{"task":"a","y":1}{"task":"b","y":2}\n', [], ["row 1", "one whole JSON"]),
    "JSON late text": (
        '{"task":"a","y":1}\n' * 2000 + '{"task":"a","y":1,"c":"fr"}',
        [],
        ["row 2001", "--categorical"],
    ),
    "JSON key never seen": ('{"task":"a","y":1,"age":1}', ["--features", "aeg"], ['"age"']),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_refusal_is_one_line_that_names_the_cause(read, fault):
    content, flags, words = REFUSED[fault]
    result = read(content, *flags, check=False)
    assert result.returncode == 1
    message = [line for line in result.stderr.splitlines() if "warning" not in line]
    assert len(message) == 1
    for word in ["table.csv", *words]:
        assert word in message[0]


def test_endless_line_is_refused(read):
    assert "16 MiB" in read(HEAD + "b" * (40 << 20), check=False).stderr


def test_line_ends_across_buffers(read):
    # Rows of seven bytes put a CRLF across the edge of some buffer of any even size.
    rows = "".join(f"a,{100 + i % 900}\n" for i in range(150_000))
    result = read("task,y\r\n" + rows.replace("\n", "\r\n") + "b,?\r\n", check=False)
    assert "row 150002," in result.stderr


@pytest.mark.parametrize(
    ("content", "flags", "label"),
    [
        ("task;y\na;1,234\n", ["--decimal", ","], "1.234"),
        ("task;y\na;1.234\n", ["--decimal", "."], "1.234"),
        ("task;y\na;1,234\nb;0,5\n", [], "1.234"),
        ("task\ty\na\t1.234\n", [], "1.234"),
    ],
)
def test_decimal_mark_is_settled_by_a_flag_or_a_later_row(read, content, flags, label):
    assert read(content, *flags).stdout.splitlines()[1] == f"a,{label}"


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("1710408600", [], "2024-03-14T09:30:00Z"),
        ("1710408600.25", [], "2024-03-14T09:30:00.25Z"),
        ("1710408600001", ["--time-unit", "ms"], "2024-03-14T09:30:00.001Z"),
        ("1710408600000001", ["--time-unit", "us"], "2024-03-14T09:30:00.000001Z"),
        ("-1.5", [], "1969-12-31T23:59:58.5Z"),
        ("2024-03-14T09:30:00Z", [], "2024-03-14T09:30:00Z"),
        ("2024-03-14 09:30:00", [], "2024-03-14T09:30:00Z"),
        ("2024-03-14 09:30:00 UTC", [], "2024-03-14T09:30:00Z"),
        ("2024-03-14T15:00:00.5+05:30", [], "2024-03-14T09:30:00.5Z"),
        ("2024-03-14T04:30-0500", [], "2024-03-14T09:30:00Z"),
        ("20240314T093000Z", [], "2024-03-14T09:30:00Z"),
        ("2024-03-14", [], "2024-03-14T00:00:00Z"),
    ],
)
def test_times(read, text, flags, expected):
    result = read(f"task,y,t\na,2,{text}\n", "--time", "t", *flags)
    assert result.stdout == f"task,y,time\na,2,{expected}\n"


def test_movielens_form_has_its_usual_names(read):
    content = "1::1193::5::0\n1::661::3::60\n"
    expected = "task,y,item,time\n1,5,1193,1970-01-01T00:00:00Z\n1,3,661,1970-01-01T00:01:00Z\n"
    for task, item, label, time in [("userId", "movieId", "rating", "timestamp"), (1, 2, 3, 4)]:
        flags = ["--task", task, "--item", item, "--label", label, "--time", time]
        assert read(content, *flags, name="ratings.dat").stdout == expected


def test_missing_cells(read):
    content = "task,y,x,c\na,1,,fr\nb,NA,2,fr\nc,3,4,\nd,5,6,de\n"
    skipped = read(content, "--categorical", "c", "--missing", "skip")
    assert skipped.stdout == "task,y,x,c\nd,5,6,de\n"
    assert "3 rows" in skipped.stderr
    zeroed = read(content, "--categorical", "c", "--missing", "zero")
    assert zeroed.stdout == "task,y,x,c\na,1,0,fr\nc,3,4,\nd,5,6,de\n"
    assert read("task,y\nNA,2\n", "--na-is-text").stdout == "task,y\nNA,2\n"


def test_json_keys_may_come_late_and_nested(read):
    content = json_lines(
        {"task": 12345678901234567890123, "y": 2, "user": {"age": 30}},
        {"task": "b", "y": 3, "late": 4, "v": [5], "country": "fr", "note": {"a": "text"}},
    )
    result = read(content, "--categorical", "country", "--ignore", "note", name="log.jsonl")
    assert result.stdout.splitlines() == [
        "task,y,user.age,late,v.0,country",
        "12345678901234567890123,2,30,0,0,",
        "b,3,0,4,5,fr",
    ]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("task,y,movieId\na,2,31\n", [], ['"movieId"', "--item"]),
        (
            joined([["task", "y", "page"], *(["a", "2", str(i * 37)] for i in range(99))]),
            [],
            ['"page"', "looks like an id"],
        ),
        ("task,y\na,true\nb,false\n", [], ["binary", "--loss logistic"]),
        ("task,y,c\na,2,fr\na,2,FR\n", ["--categorical", "c"], ["c=FR", "c=fr"]),
        ("task,y,t\na,2,20240314\n", ["--time", "t"], ["20240314", "is a date"]),
        ("task,y\na,2\nTotal,7\n", [], ["totals"]),
        ("task,y\nNULL,2\n", [], ['"NULL"', "missing ids"]),
        ("task,y,t\na,2,45365.39\n", ["--time", "t"], ["spreadsheet"]),
        ("task,y\n12,2\n12.0,2\n", [], ['"12.0"', "two tasks"]),
    ],
)
def test_warnings(read, content, flags, words):
    warning = read(content, *flags).stderr
    assert all(word in warning for word in ["warning", *words])


def test_plain_table_has_no_warning(read):
    rows = "".join(f"a,{i % 2},{i % 7},{i / 8}\n" for i in range(200))
    assert read("task,y,paid,x\n" + rows, "--loss", "logistic").stderr == ""


def test_ids_stay_text_in_written_csv(run, tmp_path):
    risky = ["=1+1", "+5", "-5", "@SUM(A1)", "'=x", "\t=x"]
    plain = ['say "hi"', "two\nlines", "a,b", " padded ", "007", "7", "'quoted"]
    with (tmp_path / "ids.csv").open("w", newline="") as file:
        rows = [("task", "y"), *((task, 2) for task in risky + plain)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    for command in (["convert", "ids.csv", "-"], ["replay", "ids.csv", "--predictions", "-"]):
        written = [row["task"] for row in csv.DictReader(io.StringIO(run(*command).stdout))]
        assert written == ["'" + task for task in risky] + plain
