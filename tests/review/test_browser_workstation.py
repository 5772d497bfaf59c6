"""In Chromium: playback, findings, the worklist, the coordinator, and the layout."""

import http.server
import threading

import httpx
import pytest
from pages import all_saved, click, comes_true, press, reaches, says, stroke
from playwright.sync_api import expect

from crohnlab.review.enrolment import Enrolment, enrol

WATCH_FRAMES = """() => {
    window.played = [];
    new MutationObserver(() => played.at(-1) === +frame.dataset.frame
        || played.push(+frame.dataset.frame)).observe(frame, { attributeFilter: ["data-frame"] });
}"""
OUT_OF_SIGHT = """() => [...document.querySelectorAll("#workstation :is(button, input, select, h1, p, canvas)")]
    .filter((part) => part.checkVisibility({ visibilityProperty: true }))
    .filter((part) => {
        const box = part.getBoundingClientRect(), parent = part.closest("aside, header, footer, main");
        const room = (parent ?? document.body).getBoundingClientRect();
        return box.bottom > Math.min(innerHeight, room.bottom) + 1
            || box.right > Math.min(innerWidth, room.right) + 1;
    }).map((part) => part.id || part.textContent)"""  # noqa: E501


def test_playback_skips_no_frame_either_way_and_counts_as_seen(served, visit):
    exam = served(assisted="ana")
    page = visit(exam.links["ana"])
    click(page, "In order")
    says(page, "of 100 answered", "#count")
    page.evaluate(WATCH_FRAMES)
    page.select_option("#speed", "40")
    press(page, "j")
    says(page, "no frame before", "#status")
    press(page, "g", "p")
    says(page, "no flagged frame after", "#status")
    flagged = [*range(20, 25), 50, 51, 52, 80]
    assert page.evaluate("played") == [*range(19, -1, -1), *flagged]
    page.select_option("#speed", "2")
    press(page, "g", "p", "7")
    says(page, "Paused, and nothing saved", "#status")
    click(page, "Finish")
    says(page, "You have not seen 71 of the 100 frames", "#sheet")
    click(page, "Finish: the exam is normal")
    says(page, "Finished.", "#status")
    (progress,) = exam.review.progress()
    assert (progress.state, progress.frames_seen, exam.saved("ana")) == ("done", 29, {})
    assert 0.5 < progress.active_seconds < 120


def test_the_clock_stops_when_the_reader_is_away(served, visit):
    exam = served(annotate="ana")
    page = visit(exam.links["ana"])
    page.clock.install()
    page.reload()
    reaches(page, 0)
    page.route("**/heartbeat", lambda route: route.fulfill(json={"revision": 0}))
    press(page, "ArrowRight", to=1)
    page.clock.run_for(300_000)
    with page.expect_request("**/heartbeat") as beat:
        page.evaluate("dispatchEvent(new Event('focus'))")
    assert 29 < beat.value.post_data_json["seconds"] < 50


def test_findings_are_decided_whole_and_listed_with_landmarks(served, visit):
    exam = served(assisted="ana")
    page = visit(exam.links["ana"])
    says(page, "learned from synthetic data", "#notices")
    says(page, "An answer goes to 5 frames", "#target")
    plain = page.evaluate("frame.toDataURL()")
    press(page, "m")
    says(page, "The map shows", "#evidence")
    comes_true(page, "(plain) => frame.toDataURL() !== plain", plain)
    press(page, "a", to=50)
    press(page, "3", to=80)
    click(page, "Reject")
    says(page, "3 of 3 decided", "#count")
    says(page, "Rejected", "#evidence")
    expected = dict.fromkeys(range(20, 25), "AU") | dict.fromkeys((50, 51, 52), "O") | {80: "N"}
    assert exam.saved("ana") == {frame: [label] for frame, label in expected.items()}

    press(page, "c")
    timeline = page.locator("#timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 0.105, "y": 4})
    reaches(page, 10)
    click(page, "Duodenum")
    all_saved(page)
    click(page, "My lesions")
    says(page, "First frame of the caecum", "#sheet")
    click(page, "Frames 50 to 52")
    reaches(page, 51)
    width = page.locator("#frame").bounding_box()["width"]
    press(page, "i", "b")
    assert page.locator("#frame").bounding_box()["width"] == pytest.approx(1.5 * width, abs=1)
    stroke(page, 0.5, 0.5)
    assert page.evaluate("mask.getContext('2d').getImageData(24, 24, 1, 1).data[3]") == 255


def test_a_coordinator_adds_and_revokes_a_reader_of_a_cohort(served, visit):
    exam = served(exams=2, coordinator="chief", frames="5")
    chief = visit(exam.links["chief"], until="table")
    chief.get_by_label("New reader's name").fill("Zoé")
    click(chief, "Add reader")
    link = chief.get_by_label("Link of Zoé").input_value()
    chief.get_by_label(f"name of {exam.review.exam.name}").fill("Case 1")
    press(chief, "Enter")
    says(chief, "Saved.")
    page = visit(link, until="table")
    says(page, "Zoé: 0 of 2 readings done")
    page.get_by_role("link", name="Case 1").click()
    reaches(page, 5)
    press(page, "1")
    says(page, "1 of 1 answered", "#count")
    chief.reload()
    says(chief, "1 of 2")
    chief.on("dialog", lambda dialog: dialog.accept())
    chief.get_by_role("row", name="Zoé blind 1 of 2").get_by_role("button").click()
    says(chief, "revoked")
    says(page, "has been withdrawn", "#trouble")
    page = visit(link, until="p")
    assert page.inner_text("body").startswith("This link is not valid")


def test_a_paired_reader_sees_nothing_of_the_first_reading_in_the_second(served, visit):
    exam = served(paired="ana")
    page = visit(exam.links["ana"], until="table")
    says(page, "It opens after your first reading")
    page.get_by_role("link").click()
    says(page, "unaided", "#reader")
    reaches(page, 0)
    first_address = page.url
    press(page, "7", to=1)
    page.keyboard.type("nfirst time")
    click(page, "Finish")
    click(page, "Finish with these lesions")
    says(page, "1 of 2 readings done")
    page.get_by_role("link").click()
    says(page, "0 of 3 decided", "#count")
    click(page, "My lesions")
    assert page.inner_text("#sheet:visible").count("None yet") == 3
    page.goto(first_address)
    says(page, "This reading is finished")
    enrol(exam.reviews, Enrolment(washout_days=14))
    page.goto(exam.links["ana"])
    says(page, "It opens on")
    expect(page.get_by_role("link")).to_have_count(0)


def test_nothing_lies_below_the_fold(served, visit):
    page = visit(served(assisted="ana").links["ana"])
    for width, height in ((1366, 650), (1024, 700), (820, 1100), (768, 950)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(OUT_OF_SIGHT) == [], (width, height)
        assert page.locator("#frame").bounding_box()["height"] > 380


def test_behind_a_proxy_under_a_prefix(served, visit, shared_app):
    exam, prefix = served(annotate="ana"), "/hospital/reading"
    upstream = httpx.Client(base_url=shared_app.address, trust_env=False)
    strays = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(prefix):
                strays.append(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path, headers = self.path.removeprefix(prefix), self.headers.items()
            reply = upstream.request(self.command, path, content=body, headers=headers)
            self.send_response_only(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    with upstream, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{proxy.server_port}{prefix}"
        page = visit(exam.links["ana"].replace(shared_app.address, base).removesuffix("/"))
        press(page, "2", to=1)
        page.get_by_role("link", name="Exams").click()
        says(page, "1 answered")
        assert page.url.startswith(base) and not strays
        page.close()
        proxy.shutdown()
    assert exam.saved("ana") == {0: ["E"]}
