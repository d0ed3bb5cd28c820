import shutil
import sys
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import everlearn
from everlearn.evaluation import projection

CHARTS = ["accuracy", "forgetting", "f1", "confusion", "ranges", "map"]
NAMES = ["<script>alert(1)</script>", "=1+1", "$\\frac{$", "_hidden", "</svg><img src=x>"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.integers(0, 3, 600), rng.integers(2, 5, 600)])
    frame = pl.DataFrame({name: y + rng.normal(0, 0.3, len(y)) for name in NAMES})
    frame = frame.with_columns(y=np.array(NAMES)[y], day=np.repeat(NAMES[:3], 400))
    return everlearn.evaluate(frame, "y", {"<b>": "ensemble", "clean": "clean"}, period="day", refit=False)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_and_nothing_is_fetched(result):
    page = Page(result._repr_html_())
    assert page.tags.count("svg") == len(CHARTS) and not {"script", "img", "b"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(page.texts.count(name.replace("\\", "\\\\")) >= 5 for name in NAMES)


def test_figures_are_saved_as_images(result, tmp_path):
    paths = result.save_figures(tmp_path / "figures")
    assert [path.stem for path in paths] == CHARTS and all(path.read_bytes()[1:4] == b"PNG" for path in paths)


def test_umap_is_used_where_it_is_installed(monkeypatch):
    x, categorical = np.random.default_rng(0).normal(size=(60, 3)), np.zeros(3, bool)
    monkeypatch.setattr(projection, "find_spec", lambda name: None)
    assert projection.project(x, categorical)[1] == "PCA"
    umap = SimpleNamespace(UMAP=lambda random_state: SimpleNamespace(fit_transform=lambda rows: rows[:, -2:]))
    monkeypatch.setitem(sys.modules, "umap", umap)
    monkeypatch.setattr(projection, "find_spec", lambda name: name)
    assert projection.project(x, categorical)[1] == "UMAP"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"u": [1], "y": ["a"]},
        {"u": ["p", "q"] * 100, "y": [0, 1] * 100},
        {"u": [None] * 150 + [1e300, -1e300] * 25, "v": [0] * 200, "y": [True, False] * 100},
    ],
)
def test_odd_streams_still_give_a_report(columns):
    assert "<svg" in everlearn.evaluate(pl.DataFrame(columns), "y", period=100)._repr_html_()


@pytest.mark.extras
def test_the_report_opens_offline_in_a_browser(result, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert chromium, "needs Chromium on PATH"
    result.save_report(report := tmp_path / "report.html")
    requests, complaints = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda happening: complaints.append(happening))
        page.goto(report.as_uri())
        for name in CHARTS:
            chart = page.locator(f"figure#{name} > svg")
            assert chart.bounding_box()["height"] > 150 and chart.locator("path").count() > 5
            assert NAMES[1] in chart.text_content()
        assert NAMES[0] in page.inner_text("body") and not page.locator("script, img").count()
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()] and not complaints
