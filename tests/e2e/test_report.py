"""`replay --report`, as text and in headless Chromium."""

import csv
import json
import re
import subprocess
from html import unescape

import pytest

HOSTILE = [
    "<script>document.title='run'</script>",
    "'><img src=x onerror=alert(1)>",
    '"></svg></table>&amp;',
    "価格" * 60,
]
# Measures the report, in frames of a laptop's and a phone's width.
PROBE = """<iframe src="{0}" width="1100"></iframe><iframe src="{0}" width="380"></iframe>
<pre id="out"></pre><script>
const measure = ({{document: page}}) => ({{
  tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
  names: [...page.querySelectorAll("bdi")].map(element => element.textContent),
  opening: page.querySelector("h1").textContent,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  marks: [...page.querySelectorAll(".chart > svg")].map(marks => marks.getBBox().width),
}});
onload = () => out.textContent = JSON.stringify([frames[0], frames[1]].map(measure));
</script>"""


@pytest.fixture
def report(run, tmp_path):
    def report(*arguments, stdin=""):
        run("replay", *arguments, "--report", "report.html", stdin=stdin)
        page = (tmp_path / "report.html").read_text()
        assert not re.search(r"\b(nan|inf)\b", page)
        return page

    return report


def opening(page):
    return unescape(re.search("<h1>(.*?)</h1>", page)[1])


def sections(page):
    return [title.split(":")[0] for title in re.findall("<h2>(.*?)</h2>", page)]


def test_report_opens_with_yes_and_has_every_part(run, report):
    run("simulate", "users.csv", "--tasks", 200, "--features", 4)
    page = report("users.csv")
    assert opening(page).startswith("Yes:")
    assert set(sections(page)) >= {
        "Loss by history",
        "Against the baselines",
        "Learning curve",
        "Calibration",
        "The prior",
        "Correlations between tasks",
        "Candidates",
    }
    assert not re.search(r"<script|<link|src=|href=|url\(|https?:", page)


def test_report_says_no_when_pooling_is_better(run, report):
    run("simulate", "same.csv", "--kind", "identical", "--tasks", 100, "--rows", 5)
    assert opening(report("same.csv")).startswith("No")
    assert opening(report("same.csv", "--prior", "isolation")).startswith("No:")


def test_report_shows_components(run, report):
    flags = ["--kind", "clusters", "--tasks", 50, "--loss", "logistic", "--features", 2]
    run("simulate", "c.csv", *flags, "--true-prior", "true.json")
    page = report("c.csv", "--loss", "logistic", "--prior-file", "true.json")
    assert page.count("25.0% of tasks") == 4
    assert "Calibration" in sections(page)


@pytest.mark.parametrize("rows", ["", "a,1\n", "a,1\na,1\n"])
def test_report_on_next_to_nothing(report, rows):
    assert opening(report("-", stdin="task,y\n" + rows)).startswith("Too little")


def test_report_on_constant_labels(report):
    rows = "".join(f"{i // 5},0\n" for i in range(500))
    assert opening(report("-", stdin="task,y\n" + rows)).startswith("No")


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "features"), [(20_000, 2), (3, 64)])
def test_report_stays_small(run, report, tasks, features):
    run("simulate", "big.pb", "--tasks", tasks, "--features", features)
    assert len(report("big.pb")) < 100_000


@pytest.mark.slow
def test_report_in_a_browser(run, report, tmp_path):
    rows = list(csv.reader(run("simulate", "--tasks", 200, "--features", 4).stdout.splitlines()))
    name = "<img src=y>.csv"
    with (tmp_path / name).open("w", newline="") as file:
        csv.writer(file).writerows([["task", "y", *HOSTILE], *rows[1:]])
    report(name)
    (tmp_path / "probe.html").write_text(PROBE.format("report.html"))
    command = [
        "chromium",
        *["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile"],
        *["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        *["--allow-file-access-from-files", "--dump-dom", (tmp_path / "probe.html").as_uri()],
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    laptop, phone = json.loads(unescape(re.search('<pre id="out">(.*?)</pre>', dom)[1]))
    for seen in (laptop, phone):
        assert not {"script", "img"} & set(seen["tags"])
        assert set(seen["names"]) == {"intercept", *HOSTILE}
        assert seen["opening"].startswith("Yes:")
        assert seen["overflow"] == 0
        assert len(seen["marks"]) == 5
        assert min(seen["marks"]) > 100
