"""In Chromium: what is on the screen is saved, or plainly marked unsaved."""

import io

import httpx
import numpy as np
from pages import (
    SlowLink,
    all_saved,
    click,
    comes_true,
    painted,
    press,
    reaches,
    says,
    shown,
    stroke,
)
from PIL import Image
from playwright.sync_api import expect
from serving import serving, serving_in_thread

from crohnlab.review.cohort import Cohort
from crohnlab.review.scores import entered_scores


def stored_mask(review, reader, frame):
    with review.store.open() as records:
        png = records.mask(reader, frame)
    return np.asarray(Image.open(io.BytesIO(png)))[..., 3] > 0


def choose(page, row, **choices):
    for name, choice in choices.items():
        page.get_by_label(f"{row} {name}").select_option(choice)


def totals(exam, name):
    with exam.review.store.open() as records:
        scores = entered_scores(records, exam.readers[name])
    return {name: score.result and score.result.total for name, score in scores.items()}


def test_a_note_stays_on_its_own_frame_through_moves_ranges_and_undo(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    page.keyboard.type("nbubbles 1 z")
    page.mouse.move(600, 300)
    page.mouse.wheel(0, 100)  # it must not take the box away from the keys that follow
    page.keyboard.type("4")
    press(page, "Enter", "Shift+ArrowDown", "Shift+ArrowDown", to=2)
    press(page, "2", to=3)
    press(page, "z", to=0)
    expect(page.locator("#note")).to_have_value("bubbles 1 z4")
    assert (exam.saved("ana", "notes"), exam.saved("ana")) == ({0: "bubbles 1 z4"}, {})


def test_on_a_slow_link_no_key_lands_on_an_unseen_frame(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    link = SlowLink(page)
    press(page, "2", "1")
    says(page, "not taken", "#status")
    page.keyboard.type("nred")
    says(page, "Saving", "#saving")
    link.release()
    page.keyboard.type("dish")
    all_saved(page)
    assert shown(page) == 0
    press(page, "Enter", to=1)
    assert (exam.saved("ana", "notes"), exam.saved("ana")) == ({0: "reddish"}, {0: ["E"]})


def test_erasing_during_a_save_erases_and_strokes_share_the_history(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    press(page, "1", to=1)
    link = SlowLink(page)
    press(page, "b")
    stroke(page, 0.25)
    stroke(page, 0.75)
    press(page, "e", "w", "w")
    stroke(page, 0.75)
    link.release()
    all_saved(page)
    says(page, "This mask needs a lesion class", "#target")
    mask = stored_mask(exam.review, exam.readers["ana"], 1)
    assert mask[:, :24].any() and not mask[:, 24:].any() and mask.sum() == painted(page)
    press(page, "z", "z", "z", "z", to=0)
    says(page, "Undid Normal for frame 0", "#status")
    assert exam.saved("ana") == exam.saved("ana", "mask_versions") == {}
    press(page, "y", "y", to=1)
    assert exam.saved("ana") == {0: ["N"]}
    comes_true(page, "mask.getContext('2d').getImageData(13, 24, 1, 1).data[3] > 0")


def test_work_waits_for_a_dead_server_and_is_saved_when_it_is_back(review, visit):
    with serving(review.exam.path, "--annotate", "ana") as (links, server):
        page = visit(links["ana"])
        press(page, "1", to=1)
        server.kill()
        server.wait()
    press(page, "b")
    stroke(page)
    press(page, "4")
    says(page, "NOT SAVED", "#saving")
    says(page, "Not saved: 2 changes", "#trouble")
    assert shown(page) == 1
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    with serving_in_thread(Cohort([review.exam]), httpx.URL(links["ana"]).port):
        reaches(page, 2)
        all_saved(page)
        page.close()
    (ana,) = review.store.readers()
    assert stored_mask(review, ana, 1).any() and review.progress()[0].tally.answered == 2


def test_a_lost_reply_does_not_undo_twice(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    press(page, "1", to=1)
    press(page, "2", to=2)
    page.route("**/changes", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "z")
    says(page, "1 of 100 answered", "#count")
    all_saved(page)
    assert exam.saved("ana") == {0: ["N"]}


def test_a_score_is_its_form_and_nothing_older(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    click(page, "Lewis, CECDAI")
    choose(page, "Tertile 1 villi", extent="short", pattern="single")
    says(page, "8, normal (saved)", "#lewis-result")
    choose(page, "Tertile 2 ulcers", number="few")
    choose(page, "Stenosis", number="multiple", ulcerated="true", traversed="false")
    says(page, "incomplete", "#lewis-result")
    assert totals(exam, "ana") == {"lewis": None}
    page.reload()
    click(page, "Lewis, CECDAI (incomplete)")
    choose(page, "Tertile 2 ulcers", extent="long", size="small")
    says(page, "5250, moderate-severe (saved)", "#lewis-result")
    assert totals(exam, "ana") == {"lewis": 5 * 10 * 9 + 20 * 24 * 10}
    page.locator("#cecdai").get_by_role("button", name="record 0").click()
    page.locator("#lewis").get_by_role("button", name="Withdraw").click()
    says(page, "not scored", "#lewis-result")
    assert totals(exam, "ana") == {"cecdai": 0}


def test_a_second_tab_overwrites_nothing_unasked(served, visit):
    exam = served(annotate="ana")
    second = visit(exam.links["ana"])
    second.route("**/heartbeat", lambda route: route.fulfill(json={"revision": 0}))
    first = visit(exam.links["ana"])
    press(first, "7", to=1)
    click(first, "Lewis, CECDAI")
    choose(first, "Distal", inflammation="4", extent="2")
    says(first, "8 (saved)", "#cecdai-result")
    click(second, "Lewis, CECDAI")
    choose(second, "Proximal", stricture="1")
    says(second, "changed in another tab", "#trouble")
    click(second, "Keep the other")
    all_saved(second)
    assert totals(exam, "ana") == {"cecdai": 8}

    press(first, "Escape")
    click(first, "Oedema")
    says(first, "Saved Oedema", "#status")
    press(second, "z")
    says(second, "Not done", "#status")
    assert exam.saved("ana") == {0: ["S"], 1: ["O"]}
