"""Dates, numbers and quoted cells: one reading is taken, and two are refused."""

import csv
import io
import json

import pytest


def cells(result, name):
    return [row[name] for row in csv.DictReader(io.StringIO(result.stdout, newline=""))]


def timed(*texts):
    return "task\ty\tt\n" + "".join(f"a\t2\t{text}\n" for text in texts)


SPELLINGS = {
    "2024-03-04T00:00:00Z": [
        *["2024/03/04", "2024.03.04", "2024/3/4", "2024. 3. 4.", "2024年3月4日", "2024-Mar-04"],
        *["04 Mar 2024", "4-MAR-2024", "04Mar2024", "4th of March, 2024", "4. March 2024"],
        *["Mar 4, 2024", "Monday, March 4th 2024", "Mar. 4 2024", "2024-03-04 UTC"],
        *["2024-03-04 12:00 AM", "2024-03-03T24:00:00", "2024-03-03 23:59:60"],
    ],
    "2024-03-14T21:30:00Z": [
        *["2024/03/14 21:30", "2024-03-14 21:30:00 GMT", "2024-03-14t21:30z", "20240314213000"],
        *["2024-03-14 9:30 PM", "Mar 14, 2024, 9:30:00\u202fPM", "March 14, 2024 at 9:30 p.m."],
        *["Thu, 14 Mar 2024 22:30:00 +0100", "Thu, 14 Mar 2024 16:30:00 EST"],
        *["14/Mar/2024:14:30:00 -0700", "[14/Mar/2024:21:30:00 +0000]"],
        *["Thu Mar 14 21:30:00 2024", "Thu Mar 14 21:30:00 UTC 2024"],
        *["Thu Mar 14 22:30:00 +0100 2024", "Thu Mar 14 2024 22:30:00 GMT+0100 (CET)"],
        *["2024-03-14 22:30:00 +0100 CET", "2024-03-14T22:30+01:00[Europe/Paris]"],
        *["2024-03-15 03:00 UTC+5:30", "2024-03-14 23:30:00+02"],
    ],
    "2024-03-14T12:00:00.123456Z": ["2024-03-14 12:00:00,123456789 PM"],
    "2024-09-01T00:00:00Z": ["2024-09", "Sept 2024"],
    "1969-12-31T23:59:59.5Z": ["31 Dec 1969 23:59:59.5"],
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_a_date_with_one_reading(read, expected):
    texts = SPELLINGS[expected]
    result = read(timed(*texts), "--time", "t")
    assert dict(zip(texts, cells(result, "time"), strict=True)) == dict.fromkeys(texts, expected)
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("texts", "flags", "days"),
    [
        (["01/02/2024", "13/02/2024"], [], ["2024-02-01", "2024-02-13"]),
        (["01/02/2024", "1/13/2024 9:30"], [], ["2024-01-02", "2024-01-13"]),
        (["01.02.2024", "31.03.2024"], [], ["2024-02-01", "2024-03-31"]),
        (["02-02-2024"], [], ["2024-02-02"]),
        (["01/02/2024"], ["--date-order", "dmy"], ["2024-02-01"]),
        (["1/2/99", "1/2/24"], ["--date-order", "mdy"], ["1999-01-02", "2024-01-02"]),
        (["14-Mar-24"], ["--date-order", "dmy"], ["2024-03-14"]),
        (["1710408600000000000"], ["--time-unit", "ns"], ["2024-03-14"]),
    ],
)
def test_a_date_is_settled_by_another_row_or_a_flag(read, texts, flags, days):
    assert [time[:10] for time in cells(read(timed(*texts), "--time", "t", *flags), "time")] == days


@pytest.mark.parametrize("form", ["table", "JSON Lines"])
def test_the_date_that_settles_the_order_may_come_late(run, tmp_path, form):
    texts = ["01/02/2024"] * 20_000 + ["13/02/2024"]  # Several buffers.
    lines = (json.dumps({"task": "a", "y": 2, "t": text}) + "\n" for text in texts)
    content = "A title\n" + (timed(*texts) if form == "table" else "".join(lines))
    (tmp_path / "log").write_text(content)
    for source in ("log", "-"):
        run("convert", source, "log.pb", "--time", "t", "--skip-rows", 1, stdin=content)
        days = [time[:10] for time in cells(run("convert", "log.pb", "-"), "time")]
        assert days == ["2024-02-01"] * 20_000 + ["2024-02-13"]


@pytest.mark.parametrize(
    ("texts", "flags", "words"),
    [
        (["01/02/2024", "03/02/2024"], [], ["row 2", "ambiguous", "--date-order"]),
        (["01.02.2024"], [], ["row 2", "ambiguous", "--date-order"]),
        (["13/02/2024", "02/14/2024"], [], ["row 3", "month first", "other dates"]),
        (["13/02/2024"], ["--date-order", "mdy"], ["row 2", "day first", "--date-order"]),
        (["14-Mar-24"], [], ["four digits", "--date-order"]),
        (["24/03/14"], [], ["four digits"]),
        (["2024-03-14 09:30 IST"], [], ["zone", "+01:00"]),
        (["Thu Mar 14 09:30:00 CST 2024"], [], ["zone"]),
        (["Fri, 14 Mar 2024"], [], ["weekday"]),
        (["2024/14/03"], [], ["does not exist"]),
        (["13/13/2024"], [], ["does not exist"]),
        (["29 Feb 2023"], [], ["does not exist"]),
        (["2024-03-14 24:01"], [], ["does not exist"]),
        (["2024-03-14 13:00 AM"], [], ["not a time"]),
        (["Mar 14 09:30:00"], [], ["not a time"]),
        (["09:30"], [], ["not a time"]),
    ],
)
def test_a_date_without_one_reading_is_refused(read, texts, flags, words):
    result = read(timed(*texts), "--time", "t", *flags, check=False)
    assert result.returncode == 1
    assert [word for word in words if word not in result.stderr] == []


def labelled(*texts):
    return "task;y\n" + "".join(f"a;{text}\n" for text in texts)


@pytest.mark.parametrize(
    ("texts", "flags", "expected"),
    [
        (["1,250", "1,234.5", "-1,234,567", "12,34,567"], [], [1250, 1234.5, -1234567, 1234567]),
        (["1.250", "1.234,5", "1.234.567", "1,250"], [], [1250, 1234.5, 1234567, 1.25]),
        (["1 234,5", "1\u00a0234", "1\u202f234\u202f567"], [], [1234.5, 1234, 1234567]),
        (["1'234.5", "1\u2019234", "\u20132", "7\u00a0"], [], [1234.5, 1234, -2, 7]),
        (["1,250"], ["--decimal", "."], [1250]),
        (["1.250"], ["--decimal", ","], [1250]),
        (["\uff0d\uff11\uff0e\uff15"], [], [-1.5]),
        (["yes", "NO", "2"], [], [1, 0, 2]),
    ],
)
def test_a_number_with_one_reading(read, texts, flags, expected):
    assert [float(y) for y in cells(read(labelled(*texts), *flags), "y")] == expected


@pytest.mark.parametrize(
    ("texts", "flags"),
    [
        *[([text], []) for text in ["1,23,4", "1 23", "0,123,456", "1,234 567", "1.234,567.8"]],
        (["12%"], []),
        (["10²"], []),
        (["0.5", "1,250"], []),
        (["1,234.5", "1.234,5"], []),
        (["1.25"], ["--decimal", ","]),
    ],
)
def test_a_number_without_one_reading_is_refused(read, texts, flags):
    result = read(labelled(*texts), *flags, check=False)
    assert result.returncode == 1
    assert f'row {len(texts) + 1}, column "y": "{texts[-1]}"' in result.stderr


@pytest.mark.parametrize(
    ("delimiter", "label", "other"),
    [(",", "1.250", "1.100.200"), ("\t", "1.250", "192.168.100.200"), (";", "1,250", "1,100,200")],
)
def test_a_version_or_address_makes_no_thousands_of_another_column(read, delimiter, label, other):
    result = read(f"task|y|x\na|{label}|{other}\n".replace("|", delimiter), check=False)
    assert result.returncode == 1
    assert f'row 2, column "x": "{other}"' in result.stderr


@pytest.mark.parametrize(
    "content",
    [
        "task\ty\tx\na\t1.250\t1\nb\t1.250.000\t1\n",
        "task\ty\tx\na\t1.250\t0,5\nb\t1250000\t1.100.200\n",
        "task;y;x\na;1.250;1\nb;1250000;1.100.200\n",
    ],
)
def test_thousands_are_shown_by_the_column_the_mark_or_the_delimiter(read, content):
    assert [float(y) for y in cells(read(content), "y")] == [1250, 1250000]


def test_quoted_cells_may_be_lined_up_with_spaces(read):
    content = 'task   y  x\n"a b"  1  2 \n  "c"  3  ""\n'
    assert read(content, "--missing", "zero").stdout == "task,y,x\na b,1,2\nc,3,0\n"
    short = read(content + '"d"  4\n', "--missing", "zero", check=False)
    assert "row 4 has 2 cells for 3 columns" in short.stderr


@pytest.mark.parametrize("before", ["", '{"task": "a", "y": "1.250,5"}\n'])
def test_a_json_number_never_has_thousands(read, before):
    result = read(before + '{"task": "a", "y": 1.250}', "--decimal", ",", check=False)
    assert result.returncode == 1
    assert "decimal mark" in result.stderr


def test_half_a_day_after_the_zone_is_not_dropped(read):
    result = read(timed("2024-03-14 09:30:00 +0100 PM"), "--time", "t", check=False)
    assert result.returncode == 1
    assert "+0100 PM" in result.stderr


def test_nan_in_json_lines_is_a_missing_value(read):
    content = json.dumps({"task": "a", "x": float("nan"), "v": [float("nan"), 3], "y": 2})
    assert "missing value" in read(content, check=False).stderr
    assert read(content, "--missing", "zero").stdout == "task,y,x,v.0,v.1\na,2,0,0,3\n"


def test_a_first_row_with_a_yes_is_data(read):
    assert read("a,yes\nb,no\n", "--task", 1, "--label", 2).stdout == "task,y\na,1\nb,0\n"


# What is written, and what it means.
TABBED = [
    ('"Weird" Science', '"Weird" Science'),
    ('"Weird', '"Weird'),
    ("plain", "plain"),
    ('12"', '12"'),
    ('"', '"'),
    ('"a" and "b"', '"a" and "b"'),
    ('"whole"', "whole"),
    (' " padded " ', " padded "),
    ('"say ""hi"""', 'say "hi"'),
    ('"a\tb"', "a\tb"),
    ('"two\nlines"', "two\nlines"),
    ('"never closed', '"never closed'),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_quote_between_tabs_is_text_unless_it_opens_a_whole_cell(read, line_end):
    rows = [f"{text}\t{i}\t{text}" for i, (text, _) in enumerate(TABBED)]
    result = read(line_end.join(["task\ty\titem", *rows]), "--item", "item")
    assert cells(result, "y") == [str(i) for i in range(len(TABBED))]
    assert cells(result, "task") == cells(result, "item") == [meant for _, meant in TABBED]


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_quotes_between_tabs_take_in_no_other_cell(read, line_end):
    rows = ["task\ty\titem", '"a\t2\t12"', 'b\t3\t"c', 'd"\t4\te', '"f\t5\tg', 'h"\t6\ti']
    result = read(line_end.join(rows), "--item", "item")
    assert cells(result, "task") == ['"a', "b", 'd"', '"f', 'h"']
    assert cells(result, "item") == ['12"', '"c', "e", "g", "i"]


def test_quoted_lines_between_tabs_cross_buffers(read):
    content = "task\ty\n" + '"a\r\nb"\t2\n"c\t3\n' * 30_000
    assert cells(read(content), "y") == ["2", "3"] * 30_000
    assert "row 90002," in read(content + "d\t?\n", check=False).stderr
