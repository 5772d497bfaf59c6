import json
import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from crohnlab import api
from crohnlab.reporting import Section, Table, percent, write_html
from crohnlab.runs.run import Run
from crohnlab.stats import Estimate

A4_BETWEEN_MARGINS = 680  # px: 210 mm less two margins of 15 mm
# The cells that stick out of the page, or in which a number is broken over two lines.
SPOILED_CELLS = """() => [...document.querySelectorAll('th, td')].filter(cell => {
    const numbers = cell.matches('.number, .interval') ? cell.textContent.matchAll(/\\S+/g) : [];
    return cell.getBoundingClientRect().right > innerWidth + 0.5 || [...numbers].some(word => {
        const range = new Range();
        range.setStart(cell.firstChild, word.index);
        range.setEnd(cell.firstChild, word.index + word[0].length);
        return range.getClientRects().length > 1;
    });
}).map(cell => cell.textContent)"""


@pytest.fixture(scope="module")
def reported(learned, tmp_path_factory):
    run = Run(shutil.copytree(learned / "run", tmp_path_factory.mktemp("reported") / "run"))
    api.report(run.path, by="label")
    return run


@pytest.fixture(scope="module")
def sweep_report(reported):
    folder = reported.path.parent
    shutil.copytree(reported.path, folder / "other")
    levels = {"run": "vit_base_patch16_clip_224.laion2b_ft_in12k_in1k", "other": "resnet34"}
    runs = {name: {"model.name": level} for name, level in levels.items()}
    (folder / "sweep.json").write_text(json.dumps({"format": 1, "runs": runs}))
    return api.report(folder)["report"]


@pytest.fixture(scope="module")
def printed():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI")
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": A4_BETWEEN_MARGINS, "height": 1000})
        page.emulate_media(media="print")
        yield page


def opening(path):
    return re.search(r'</h1>\s*<p class="result">(.*?)</p>', path.read_text(encoding="utf-8"))[1]


def test_a_run_report_opens_with_its_result_and_explains_itself(reported):
    binary = json.loads(reported.metrics.read_text())["binary"]
    sentence, page = opening(reported.report), reported.report.read_text(encoding="utf-8")
    assert f"flagged {binary['sensitivity']['value']:.1%}" in sentence
    assert f"passed {binary['specificity']['value']:.1%}" in sentence
    assert "synthetic" in sentence
    assert ". " not in sentence
    shown = ["AU (aphthoid ulceration)", "<dt>AUROC</dt>", "On the holdout", "By label", "By fold"]
    shown += ["Negative predictive value", 'alt="Decision curve"', "empirical likelihood"]
    assert [text for text in shown if text not in page] == []
    assert "<dt>Kappa</dt>" not in page


def test_a_sweep_report_opens_with_its_range(sweep_report, cli):
    assert "2 recipes classed between" in opening(sweep_report)
    assert "one of its runs" in cli.error("report", sweep_report.parent, "--by", "site")


def test_printed_on_a4_no_column_is_lost(printed, reported, sweep_report, tmp_path):
    row = ["a_long_name/" * 9, *(percent(Estimate(-0.888, -1, 1)) for _ in range(13))]
    wide = Table("Wide", ["Name", *(f"Sensitivity {k}, %" for k in range(13))], [row])
    write_html(tmp_path / "wide.html", "Wide", [Section("Results", [wide])])
    for report in (reported.report, sweep_report, tmp_path / "wide.html"):
        printed.goto(report.as_uri())
        assert printed.evaluate(SPOILED_CELLS) == []
        assert printed.evaluate("document.documentElement.scrollWidth") <= A4_BETWEEN_MARGINS
        # A browser repeats exactly these rows on each page that their table reaches.
        repeated = "h => getComputedStyle(h.closest('thead')).display == 'table-header-group'"
        assert printed.locator("th").evaluate_all(f"headers => headers.every({repeated})")
