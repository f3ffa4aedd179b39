"""Logs that can be read, and would mislead: their order, their ids, and options they contradict."""

import json
import random

import pytest

DAY = 86400
START = 1_600_000_000


@pytest.fixture
def warnings(run):
    """Replays rows under a header, and returns the lines of standard error."""

    def warnings(header, rows, *flags):
        content = "".join(";".join(map(str, row)) + "\n" for row in [header.split(","), *rows])
        return run("replay", "-", *flags, stdin=content).stderr.splitlines()

    return warnings


def assert_one(lines, *words):
    assert len(lines) == 1, lines
    assert [word for word in words if word not in lines[0]] == [], lines[0]


# Five users, on each of ten days.
EVENTS = [(f"u{user}", 2.5, START + DAY * day) for day in range(10) for user in range(5)]
ORDERS = {
    "by task": (sorted(EVENTS), "36 rows (first: row 12, which is earlier than row 11)"),
    "newest first": (EVENTS[::-1], "45 rows (first: row 7, which is earlier than row 6)"),
    "by task, newest first": (sorted(EVENTS, key=lambda e: (e[0], -e[2])), "45 rows (first: row 3"),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_log_out_of_time_order(warnings, order):
    rows, where = ORDERS[order]
    lines = warnings("task,y,t", rows, "--time", "t")
    assert_one(lines, where, "9 days", f"sorted {order};", "future known", "oldest first")


def test_one_late_row(warnings):
    lines = warnings("task,y,t", [*EVENTS, ("u0", 2, EVENTS[-1][2] - 30)], "--time", "t")
    assert_one(lines, "time order in 1 row (first: row 52", "by up to 30 seconds;")


def test_a_log_in_order_with_ties_has_no_warning(warnings):
    assert warnings("task,y,t", EVENTS, "--time", "t", "--label-range", "2.5:3") == []


def test_a_recording_is_checked_once_like_its_table(run):
    content = "task,y,t\na,2,100\nb,9,200\nc,2,50\n"
    run("convert", "-", "log.pb", "--time", "t", "--label-range", "1:5", stdin=content)
    order, labels = run("replay", "log.pb", "--data-dir", "state").stderr.splitlines()
    assert "time order in 1 row (first: request 4, which is earlier than request 3)" in order
    assert "--label-range 1:5 in 1 row (first: request 3, with 9)" in labels


@pytest.mark.parametrize(
    "rounded",
    ["1.2345E+15", "1,2345E+15", "1.23457e+06", "-4.5e18", "1E+15", "1.2345678901234568e+16"],
)
def test_an_id_with_an_exponent(warnings, rounded):
    # Past the rows that other checks look at.
    rows = [("a", 2, "i", "c")] * 2500 + [(rounded, 3, rounded, rounded)] * 2
    lines = warnings("task,y,item,c", rows, "--item", "item", "--categorical", "c")
    assert len(lines) == 3
    for column, line in zip(["c", "item", "task"], lines, strict=True):
        assert_one([line], f'"{column}"', f'2 rows (first: row 2502, with "{rounded}")', "rounded")


def test_a_json_number_with_an_exponent_as_an_id(run):
    lines = run("replay", "-", stdin=json.dumps({"task": 1.2345e18, "y": 2})).stderr.splitlines()
    assert_one(lines, '1 row (first: row 1, with "1.2345e+18")')


def long_ids(digits):
    rng = random.Random(digits)
    return [str(rng.randrange(10 ** (digits - 1), 10**digits)) for _ in range(40)]


@pytest.mark.parametrize(("digits", "kept"), [(16, 15), (19, 15), (19, 17)])
def test_ids_whose_last_digits_were_zeroed(warnings, digits, kept):
    ids = [id[:kept].ljust(digits, "0") for id in long_ids(digits)]
    lines = warnings("task,y", [(id, 2) for id in ["a", *ids]])
    assert_one(lines, f"zeros after {kept} digits", f'40 rows (first: row 3, with "{ids[0]}")')


@pytest.mark.parametrize(
    "ids",
    [
        long_ids(16),
        long_ids(17),
        long_ids(19),
        ["1234567890123450"] * 40,
        [str(n * 10**18) for n in range(1, 9)],
        ["3e5123", "12e45678", "1e+05", "1.5E1", "1.2.3e10", "2.4GHz"],
    ],
)
def test_other_ids_have_no_warning(warnings, ids):
    assert warnings("task,y", [(id, 2) for id in ids]) == []


def test_labels_outside_their_range(warnings):
    lines = warnings("task,y", [("a", y) for y in (1, 5, 10, 0.5)], "--label-range", "1:5")
    assert_one(lines, "--label-range 1:5 in 2 rows (first: row 4, with 10)")
    clicks = [("a", 0), ("a", 1)]
    assert warnings("task,y", clicks, "--loss", "logistic", "--label-range", "0.01:0.99") == []


def test_losses_above_their_bound(warnings):
    rows = [("a", 0.5), ("b", 30), ("c", -40)]
    flags = ["--prior", "isolation", "--bernstein-constant", 1, "--loss-bound"]
    assert_one(warnings("task,y", rows, *flags, 4), '4 in 2 rows (first: task "b", from row 3')
    assert warnings("task,y", rows, *flags, 10_000) == []


@pytest.mark.parametrize(
    ("times", "flags", "words"),
    [
        ([START, START + 1], ["--time-unit", "ms"], ["1970", "2 rows (first: row 2)"]),
        ([START * 1000], ["--time-unit", "us"], ["1970", "1 row (first: row 2)"]),
        ([START, "2024-03-14"], ["--time-unit", "s"], ["a date in 1 row (first: row 3)"]),
        (["1/2/2020", START], ["--date-order", "dmy"], ["a number in 1 row (first: row 3)"]),
    ],
)
def test_times_against_their_flags(warnings, times, flags, words):
    lines = warnings("task,y,t", [("a", 2, time) for time in times], "--time", "t", *flags)
    assert_one(lines, '"t"', flags[0], *words)


@pytest.mark.parametrize("times", [[START * 1000], [5, 10**6, START]])
def test_milliseconds_since_1970_or_since_the_start_have_no_warning(warnings, times):
    rows = [("a", 2, time) for time in times]
    assert warnings("task,y,t", rows, "--time", "t", "--time-unit", "ms") == []


@pytest.mark.parametrize("flags", [["--time-unit", "ms"], ["--date-order", "dmy"]])
def test_a_flag_about_times_without_a_time(warnings, flags):
    assert_one(warnings("task,y", [("a", 2)], *flags), f"{flags[0]} does nothing without --time")


def test_a_delay_in_time_on_a_recording_without_times(run):
    run("convert", "-", "log.pb", stdin="task,y\na,2\na,3\nb,4\n")
    lines = run("replay", "log.pb", "--delay", "1h").stderr.splitlines()
    assert_one(lines, 'no time in 3 rows (first: task "a", from request 2)')


def test_a_category_with_a_stray_space(warnings):
    lines = warnings("task,y,c", [("a", 2, "de"), ("a", 2, '" de"')], "--categorical", "c")
    assert_one(lines, 'row 3: "c= de" and "c=de" are two features')


def test_rows_that_are_left_out(warnings):
    lines = warnings("task,y", [("a", 2), ("b", "NA"), ("c", "NA")], "--missing", "skip")
    assert_one(lines, "left out 2 rows with missing values (first: row 3)")
