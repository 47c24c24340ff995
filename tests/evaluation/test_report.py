import sys
from html.parser import HTMLParser

import pytest

from tests.evaluation.conftest import simulated
from uqlm_like import InputError, UQResult
from uqlm_like.evaluation import evaluate, plots
from uqlm_like.scorers import Scorer

MARKUP = '<script>alert("x")</script><img src=x> $a_$ | b'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def found():
    result, correct = simulated(100)
    rows = [
        row.replace(
            evidence=row.evidence.replace(
                prompt=f"{MARKUP} {row.index}",
                model=MARKUP,
                answer=row.evidence.answer.replace(text=MARKUP),
            )
        )
        for row in result
    ]
    return evaluate(UQResult(rows), correct, ["perplexity", Scorer(MARKUP, lambda _: 0.5)])


def test_the_report_stands_alone_and_shows_users_text_as_text(found, tmp_path):
    html = found.to_html(tmp_path / "new" / "report.html", {MARKUP: MARKUP})
    assert (tmp_path / "new" / "report.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert page.tags.count("svg") == 5
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert page.text.count(MARKUP) > 20
    assert found.advice[0] in page.text
    assert "prefers-color-scheme: dark" in html
    assert "#000000" not in html


def test_the_plots_hold_the_tables_figures(found):
    [intervals] = found.plot_auroc().axes[0].collections
    ends = [segment[:, 0].tolist() for segment in intervals.get_segments()]
    assert ends == found.table[["auroc_low", "auroc_high"]].to_numpy().tolist()
    curve = found.plot_risk_coverage("perplexity").axes[0].lines[-1]
    assert curve.get_ydata() == pytest.approx(found.risk_coverage("perplexity")["risk"])
    assert found.plot_reliability()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Did you mean 'perplexity'"):
        found.plot_reliability(["perplex"])


def test_markdown_keeps_its_columns(found):
    lines = [line for line in found.to_markdown().splitlines() if line.startswith("|")]
    assert len({line.replace(r"\|", "").count("|") for line in lines}) == 1


def test_without_matplotlib_the_report_has_all_but_the_plots(found, monkeypatch):
    plots._figure_class.cache_clear()
    for name in ("matplotlib", "matplotlib.figure", "matplotlib.style"):
        monkeypatch.setitem(sys.modules, name, None)
    page = Page(found.to_html())
    assert "svg" not in page.tags
    assert found.advice[0] in page.text
    assert 'pip install "matplotlib>=' in page.text
    with pytest.raises(InputError, match="the plot extra"):
        found.plot_cost()
