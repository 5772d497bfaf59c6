import http.client
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pandas as pd
import pytest
from serving import serving

from crohnlab.errors import UserError
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.images import encode_image
from crohnlab.review.session import Review

TEAM = ["--blind", "a", "b", "--consensus", "panel", "--assisted", "helped"]


@pytest.fixture
def exam(screened, tmp_path):
    return shutil.copytree(screened, tmp_path / "exam")


def client(link):
    return httpx.Client(base_url=link, trust_env=False)


def answer(reader, frame, *labels, last=None, note=""):
    content = {"first": frame, "last": last or frame, "labels": labels, "note": note}
    return reader.post("api/answers", json=content)


def test_what_each_link_can_reach(exam):
    with serving(exam, *TEAM) as (links, _):
        assert links["a"].startswith("http://127.0.0.1:")
        a, b, panel, helped = (client(links[name]) for name in ("a", "b", "panel", "helped"))
        orders = [one.get("api/queues/shuffled").json() for one in (a, b)]
        assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) == [*range(600)]
        answer(a, 50, "S", note="private")
        for other in (b, panel):
            assert other.get("api/frames/50").json() == {"note": "", "has_mask": False}
            assert other.get("api/session").json()["labels"] == {}
        assert panel.get("api/queues/discordant").json() == []
        assert answer(panel, 50, "S").status_code == 409
        answer(b, 50, "N")
        assert "private" not in helped.get("api/frames/50").text + b.get("api/frames/50").text
        assert helped.get("overlays/50.jpg").status_code == 200
        for path in ("overlays/50.jpg", "api/queues/findings", "api/queues/discordant"):
            assert a.get(path).status_code == 404
        assert panel.get("api/queues/discordant").json() == [50]
        assert [one["labels"] for one in panel.get("api/frames/50").json()["answers"]] == [
            ["S"],
            ["N"],
        ]
        assert answer(b, 50, "S").status_code == b.post("api/undo").status_code == 409

        url = httpx.URL(links["a"])
        outside = ["static/../../exam.json", "static/..%2f..%2fstore.py", "frames/../readings.db"]
        outside += ["frames/600.jpg", "frames/-1.jpg", f"frames/{10**30}.jpg", "masks/50.png"]
        unlinked = [
            "/",
            "/frames/1.jpg",
            "/r//frames/1.jpg",
            "/r/x/frames/1.jpg",
            "/r/%C3%A9/",
            "/docs",
        ]
        for path in [url.path + one for one in outside] + unlinked:
            connection = http.client.HTTPConnection(url.host, url.port)  # it leaves dots alone
            connection.request("GET", path)
            assert connection.getresponse().status == 404, path
            connection.close()
        for labels in ((), ("N", "E"), ("X",), ("E", "E")):
            assert answer(a, 1, *labels).status_code == 409
        png = {"content-type": "image/png"}
        wrong_size = encode_image(np.full((8, 8, 4), 255, np.uint8))
        for content in (b"not a picture", wrong_size):
            assert a.put("masks/1.png", content=content, headers=png).status_code == 409
    with serving(exam, "--revoke", "A") as (later, _):
        assert later.keys() == {"b", "panel", "helped"}
        assert httpx.URL(later["b"]).path == httpx.URL(links["b"]).path
        assert client(httpx.URL(later["b"]).copy_with(path=url.path)).get("").status_code == 404


def test_no_acknowledged_reading_is_lost_when_ten_write_and_the_server_is_killed(exam):
    names, enough = [f"r{n}" for n in range(10)], threading.Semaphore(0)

    def write(link):
        saved = []
        with suppress(httpx.TransportError), client(link) as reader:
            for frame in range(600):
                assert answer(reader, frame, "E").status_code == 200
                saved.append(frame)
                enough.release()
        return saved

    with serving(exam, "--blind", *names) as (links, server), ThreadPoolExecutor(10) as pool:
        writing = pool.map(write, links.values())
        assert all(enough.acquire(timeout=60) for _ in range(300))
        time.sleep(0.003)
        server.kill()
        acknowledged = dict(zip(names, writing, strict=True))
    with serving(exam) as (links, _):
        for name, frames in acknowledged.items():
            kept = client(links[name]).get("api/session").json()["labels"]
            assert frames and {*map(str, frames)} <= kept.keys()


def enrolled(exam, frames=None, **names):
    review = Review(ExamFolder(exam))
    return review, {one.name: one for one in review.enrol(names, [], frames)}


def test_undo_restores_what_a_range_replaced(exam):
    review, readers = enrolled(exam, blind=["a"])
    review.answer(readers["a"], 5, 5, ["S", "E"], "")
    review.answer(readers["a"], 4, 6, ["N"], "")
    assert review.undo(readers["a"]) == {4: None, 5: ["E", "S"], 6: None}
    assert review.undo(readers["a"]) == {5: None}
    with pytest.raises(UserError, match="nothing to undo"):
        review.undo(readers["a"])


def test_choosing_readers_and_frames(exam, cli):
    review, readers = enrolled(exam, "10-12, 40", annotate=["s"], blind=["a"])
    assert sorted(review.queue(readers["a"], "shuffled")) == [10, 11, 12, 40]
    review.answer(readers["s"], 7, 8, ["E"], "")
    assert sorted(enrolled(exam, "selected")[0].queue(readers["a"], "shuffled")) == [7, 8]
    words = ["review", exam, "--port", 0]
    assert "a name has one mode" in cli.error(*words, "--blind", "new", "--assisted", "A")
    assert "past the last frame" in cli.error(*words, "--frames", "1-600")
    assert enrolled(exam)[1].keys() == {"s", "a"}


def test_export_keeps_assisted_readings_apart_and_text_as_text(exam, cli, tmp_path):
    names = {"blind": ["=cmd()", "../b"], "assisted": ["helped"], "consensus": ["panel"]}
    review, readers = enrolled(exam, **names)
    first, second, helped, panel = readers.values()
    review.answer(first, 0, 2, ["E"], "@SUM(A1)")
    review.answer(second, 0, 0, ["E"], "")
    review.answer(second, 1, 2, ["N"], "")
    review.answer(panel, 0, 1, ["O"], "")
    review.answer(helped, 0, 3, ["S"], "")
    assert cli("review", exam, "--export", tmp_path / "study")["labelled"] == 3
    manifest = pd.read_csv(tmp_path / "study/manifest.csv", keep_default_na=False)
    assert manifest["label"].tolist() == ["E", "O", "", "S"]
    assert manifest["label_source"].tolist() == ["phase3", "phase3", "phase3", "assisted"]
    readings = pd.read_csv(tmp_path / "study/readings.csv")
    assert (readings["reader"][0], readings["note"][0]) == ("'=cmd()", "'@SUM(A1)")
    versions = cli("labels", tmp_path / "study/readings.csv", "--out", tmp_path / "labels.csv")
    assert versions["assisted_left_out"] == 4
    files = [json.loads(path.read_text()) for path in (tmp_path / "study/annotations").iterdir()]
    assert {one["reader"]: len(one["annotations"]) for one in files} == {
        "=cmd()": 3,
        "../b": 3,
        "helped": 4,
        "panel": 1,
    }
    assert "other files" in cli.error("review", exam, "--export", tmp_path)


def test_plain_frames_open_with_no_model_and_exams_export_together(exam, study, cli, tmp_path):
    frames = shutil.copytree(study / "images", tmp_path / "frames")
    with serving(frames) as (links, _):
        reader = client(links["reader"])
        assert reader.get("api/session").json()["mode"] == "annotate"
        answer(reader, 0, "N", last=1)
    review, readers = enrolled(exam)
    review.answer(readers["reader"], 0, 0, ["E"], "")
    cli("review", frames, exam, "--export", tmp_path / "both")
    manifest = pd.read_csv(tmp_path / "both/manifest.csv")
    assert manifest["video"].nunique() == 2
    assert {name.split("/")[-1] for name in manifest["image"]} == {
        "00001.jpg",
        "00002.jpg",
        "000000.jpg",
    }
