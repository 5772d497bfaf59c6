"""What each link can reach over HTTP, and what survives a server that is killed."""

import base64
import http.client
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
from serving import serving

from crohnlab.files.images import encode_image


class Page:
    """A reader's requests for one reading, as their page makes them."""

    def __init__(self, link, review):
        address = f"{link}exams/{review.code}/1/"
        self.client, self.revision = httpx.Client(base_url=address, trust_env=False), 0
        self.get = self.client.get

    def change(self, kind, **change):
        content = {"token": uuid.uuid4().hex, "revision": self.revision}
        reply = self.client.post("changes", json=content | {"change": {"kind": kind, **change}})
        self.revision += reply.is_success
        return reply.status_code

    def answer(self, frame, *labels):
        return self.change("answer", spans=[[frame, frame]], labels=labels)


def test_what_each_link_can_reach(served):
    exam, elsewhere = served(blind="a b", consensus="panel", assisted="helped"), served(blind="c")
    a, b, panel, helped = (Page(exam.links[n], exam.review) for n in ("a", "b", "panel", "helped"))
    orders = [page.get("queues/shuffled").json()["frames"] for page in (a, b)]
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) == [*range(100)]
    assert a.answer(50, "S") == a.change("note", frame=50, text="private") == 200
    for page in (b, panel):
        reading = page.get("reading").json()
        assert (reading["model"], reading["notices"], reading["work"]["answers"]) == (None, [], [])
        assert not any(page.get("frames/50").json()[key] for key in ("opinions", "probabilities"))
    assert panel.answer(50, "S") == 409 and b.answer(50, "N") == 200
    for path in ("reading", "frames/50", "report"):
        assert "private" not in helped.get(path).text + b.get(path).text
    assert "finding" not in b.get("report").text and helped.get("overlays/50").status_code == 200
    for path in ("overlays/50", "queues/findings", "queues/discordant", "../../../overview"):
        assert a.get(path).status_code == 404
    assert a.client.post("../../../readers", json={"names": {"blind": ["x"]}}).status_code == 404
    assert Page(exam.links["a"], elsewhere.review).get("pictures?frame=1").status_code == 404
    assert [own["labels"] for own in panel.get("frames/50").json()["opinions"]] == [["S"], ["N"]]
    assert b.answer(50, "S") == b.change("undo") == 409

    url, reading = httpx.URL(exam.links["a"]), f"exams/{exam.review.code}/1/"
    outside = ["static/../../exam.json", "static/..%2f..%2fstore.py", "static/..\\store.py"]
    outside += [reading + path for path in ("frames/100", "frames/-1", f"masks/{10**30}")]
    unlinked = ["/", "/r", "/r//worklist", "/r/x/worklist", "/r/%C3%A9/", "/docs"]
    for path in [url.path + below for below in outside] + unlinked:
        connection = http.client.HTTPConnection(url.host, url.port)  # it leaves dots alone
        connection.request("GET", path)
        assert connection.getresponse().status == 404, path
        connection.close()
    for labels in (("N", "E"), ("X",), ("E", "E")):
        assert a.answer(1, *labels) == 409
    for png in (b"not a picture", encode_image(np.full((8, 8, 4), 255, np.uint8))):
        assert a.change("mask", frame=1, png=base64.b64encode(png).decode()) == 409


def test_revoking_acts_on_a_running_app(served, shared_app, cli):
    exam = served(blind="a")
    page, port = Page(exam.links["a"], exam.review), httpx.URL(shared_app.address).port
    assert page.answer(1, "N") == 200
    words = ["review", exam.review.exam.path, "--port", port]
    assert "Choose another --port" in cli.error(*words)
    assert "already obeys" in cli.text(*words, "--revoke", exam.readers["a"].name)
    assert page.answer(2, "N") == page.get("pictures?frame=1").status_code == 404


def test_no_acknowledged_reading_is_lost_when_ten_write_and_the_server_is_killed(review):
    names, enough = [f"r{n}" for n in range(10)], threading.Semaphore(0)

    def write(link):
        page, saved = Page(link, review), []
        with suppress(httpx.TransportError):
            for frame in range(100):
                assert page.answer(frame, "E") == 200
                saved.append(frame)
                enough.release()
        return saved

    options = ["--blind", *names[:5], "--blind", *names[5:]]
    with serving(review.exam.path, *options) as (links, server), ThreadPoolExecutor(10) as pool:
        writing = pool.map(write, links.values())
        assert all(enough.acquire(timeout=60) for _ in range(150))
        time.sleep(0.003)
        server.kill()
        acknowledged = list(writing)
    with review.store.open() as records:
        for reader, frames in zip(records.readers(), acknowledged, strict=True):
            assert set(frames) <= records.answers(reader).keys()
