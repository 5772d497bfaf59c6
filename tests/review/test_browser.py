"""Three scripted readers in real Chromium, from blind reading to a trained model."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving

from crohnlab.files.images import load_image

KEYS = dict(
    zip(["N", "E", "O", "AU", "U3-10", "U>10", "S", "inconclusive"], "12345678", strict=True)
)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI")
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    errors = []

    def open_page(link):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        expect(page.locator("#title")).to_contain_text("Frame")
        return page

    yield open_page
    assert not errors


def shown(page):
    return int(page.locator("#frame").get_attribute("data-frame"))


def press(page, *keys, until):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("body")).to_contain_text(until)


def paint(page):
    press(page, "b", until="Erase")
    box = page.locator("#mask").bounding_box()
    x, y = box["x"] + box["width"] / 4, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y)
    page.mouse.up()
    page.keyboard.press("b")


def test_blind_reading_consensus_export_and_fit(visit, learned, screened, cli, tiny, tmp_path):
    exam, study = shutil.copytree(screened, tmp_path / "exam"), tmp_path / "study"
    truth = pd.read_csv(learned / "study/exam.csv")["label"]
    frames = [frame + offset for frame in range(48, 600, 96) for offset in (-20, -10, 0, 4)]
    disputed, names = frames[2], ["first", "second", MARKUP]
    options = ["--blind", *names, "--consensus", "panel", "--frames", ",".join(map(str, frames))]
    with serving(exam, *options) as (links, _):
        orders = []
        for name in names:
            page = visit(links[name])
            orders.append([])
            for done in range(1, len(frames) + 1):
                orders[-1].append(frame := shown(page))
                label = truth[frame]
                if frame == disputed and name == MARKUP:
                    page.fill("#note", MARKUP)
                    page.keyboard.press("Enter")
                    label = "N"
                press(page, f"Digit{KEYS[label]}", until=f"{done} of {len(frames)} answered")
            expect(page.locator("#status")).to_contain_text("Every frame")
            page.close()
        assert orders[0] != orders[1] != orders[2]
        page = visit(links["panel"])
        expect(page.locator("#count")).to_have_text("0 of 1 answered")
        assert shown(page) == disputed
        assert page.inner_text("#evidence").count(MARKUP) == 2 and not page.locator("img").count()
        paint(page)
        press(page, f"Digit{KEYS[truth[disputed]]}", until="1 of 1 answered")

    assert cli("review", exam, "--export", study)["labelled"] == len(frames)
    manifest = pd.read_csv(study / "manifest.csv", index_col="frame")
    assert manifest["label"].to_dict() == truth[frames].to_dict()
    mask = load_image(study / manifest["mask"].dropna().item())[..., 0]
    np.testing.assert_allclose(np.argwhere(mask).mean(0) / len(mask), (0.5, 0.27), atol=0.03)
    agreement = cli("agreement", study / "readings.csv")
    assert (agreement["readers"], agreement["concordant"]) == (3, len(frames) - 1)
    settings = [f"data.root={study}", f"out={tmp_path / 'run'}", "data.n_folds=2"]
    assert cli("fit", *tiny, *settings, "data.labels=phase3")["n"] == len(frames)


def test_assisted_reading_ranges_undo_scores_and_a_lost_server(visit, screened, tmp_path):
    exam = shutil.copytree(screened, tmp_path / "exam")
    with serving(exam) as (links, server):
        page = visit(links["reader"])
        peak = shown(page)
        assert peak == pd.read_csv(exam / "findings.csv")["frame"][0]
        assert page.locator("#context button").count() == 21
        plain = page.locator("#frame").screenshot()
        page.keyboard.press("m")
        expect(page.get_by_role("button", name="Model's map")).to_have_attribute(
            "aria-pressed", "true"
        )
        assert page.locator("#frame").screenshot() != plain
        keys = ["Shift+ArrowDown", "Shift+ArrowDown", "Shift+Digit2", "Shift+Digit7", "Enter"]
        press(page, *keys, until=f"Saved {peak} to {peak + 2}: Erythema + Stenosis")
        press(page, "z", until=f"Undid {peak} to {peak + 2}")
        assert shown(page) == peak and page.inner_text("#count").startswith("0 of")

        page.click("#open-scores")
        for name, choice in (("number", "single"), ("extent", "short"), ("size", "small")):
            page.get_by_label(f"Tertile 2 ulcers {name}").select_option(choice)
        expect(page.locator("#lewis-result")).to_contain_text("135, mild")
        page.get_by_label("Distal inflammation").select_option("3")
        expect(page.locator("#cecdai-result")).to_contain_text("Not saved")
        page.reload()
        expect(page.locator("#lewis-result")).to_contain_text("135, mild")

        page.get_by_role("button", name="In order").click()
        press(page, "Digit1", "Digit1", "Digit1", until="3 of 600 answered")
        server.kill()
        server.wait()
        press(page, "Digit1", until="Not done")
        assert shown(page) == 3
