"""In Chromium: an answer is always deliberate, with any keyboard or with a mouse alone."""

from pages import all_saved, click, key_event, press, reaches, says, shown
from playwright.sync_api import expect


def test_a_mouse_alone_reads_and_answers_nothing_unseen(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    places = [button.bounding_box() for button in page.locator("#answer button").all()]
    click(page, "Erythema")
    click(page, "Stenosis")
    says(page, "Answered: Erythema + Stenosis", "#target")
    click(page, "Next →", click_count=2)
    reaches(page, 1)
    click(page, "Normal", click_count=2)
    says(page, "Saved Normal for frame 1", "#status")
    click(page, "← Previous")
    reaches(page, 0)
    expect(page.locator("#status")).to_be_empty()
    click(page, "Oedema")
    click(page, "Erythema")
    all_saved(page)
    assert exam.saved("ana") == {0: ["O", "S"], 1: ["N"]}

    click(page, "Range from here")
    page.locator("#context button").nth(14).click()
    says(page, "5 frames: replaces 2 answers", "#target")
    click(page, "Inconclusive")
    says(page, "in place of 2 earlier", "#status")
    assert places == [button.bounding_box() for button in page.locator("#answer button").all()]
    click(page, "Undo")
    reaches(page, 0)
    assert exam.saved("ana") == {0: ["O", "S"], 1: ["N"]}


def test_azerty_caps_lock_the_keypad_and_enter(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    keys = [("4", "Digit4", True), ("1", "Digit1", True), ("é", "Digit2", False)]
    keys += [("-", "Digit6", False), ("7", "Numpad7", False), ("ArrowRight", "Numpad6", False)]
    for frame, key in enumerate(keys, start=1):
        key_event(page, *key)
        reaches(page, frame)
    answers = {0: ["AU"], 1: ["N"], 2: ["E"], 3: ["U>10"], 4: ["S"]}
    key_event(page, "ArrowLeft", "Numpad4")
    reaches(page, 5)
    for key, code in (("N", "KeyN"), ("Z", "KeyW"), ("2", "Digit2")):  # with Caps Lock on
        key_event(page, key, code)
    press(page, "Enter")
    all_saved(page)
    assert (exam.saved("ana"), exam.saved("ana", "notes")) == (answers, {5: "Z2"})

    key_event(page, "s", "KeyS")
    key_event(page, "2", "Digit2", shift=True)
    key_event(page, "7", "Digit7", shift=True)
    press(page, "Enter", to=6)
    press(page, "Shift+Digit3", "Shift+Digit4", "Enter", to=7)  # as on QWERTY
    press(page, "ArrowLeft", to=6)
    page.get_by_role("button", name="Brush").focus()
    press(page, "Enter")
    expect(page.get_by_role("button", name="Brush")).to_have_attribute("aria-pressed", "true")
    all_saved(page)
    assert exam.saved("ana") == answers | {5: ["E", "S"], 6: ["O", "AU"]} and shown(page) == 6


def test_reading_goes_on_where_it_stopped_and_overwrites_nothing(served, visit):
    exam = served(annotate="ana")
    exam.review.answer(exam.readers["ana"], 41, 44, ["S"])
    page = visit(exam.links["ana"])
    page.fill("#goto", "40")
    press(page, "Enter", to=40)
    page.reload()
    reaches(page, 40)
    press(page, "1", to=45)
    with page.expect_response("**/heartbeat"):
        page.evaluate("dispatchEvent(new Event('focus'))")
    assert shown(visit(exam.links["ana"])) == 45
    assert exam.saved("ana") == {40: ["N"]} | {frame: ["S"] for frame in range(41, 45)}


def test_blind_readers_stay_in_their_list_and_the_panel_is_told_what_waits(served, visit):
    markup = "<img src=x onerror=alert(1)>"
    exam = served(blind="a b", consensus="panel", frames="30,60")
    a, b = exam.readers["a"], exam.readers["b"]
    page = visit(exam.links["a"])
    assert "Model" not in page.inner_text("#workstation") and page.locator("#notices").is_hidden()
    first = shown(page)
    press(page, "ArrowDown", to=first + 1)
    press(page, "2")
    says(page, "not yours to answer", "#status")
    press(page, "Escape", to=first)
    press(page, "2", to=90 - first)
    press(page, "2")
    says(page, "Everything in this list has an answer", "#status")
    press(page, "1")
    says(page, "just answered", "#status")
    assert exam.saved("a") == {30: ["E"], 60: ["E"]}

    exam.review.answer(b, 30, 30, ["N"], markup)
    panel = visit(exam.links["panel"])
    says(panel, markup, "#evidence")
    says(panel, f"1 frame, for {b.name}", "#evidence")
    assert not panel.locator("img").count() and a.name in panel.inner_text("#evidence")
    press(panel, "2")
    says(panel, "More may follow", "#status")
    exam.review.answer(b, 60, 60, ["S"])
    says(panel, "1 of 2 answered", "#count")
