"""A smoke test in Firefox, driven through its own Marionette protocol. It skips without one."""

import json
import shutil
import socket
import subprocess
import time

import pytest

SECONDS = 90


def eventually(condition):
    deadline = time.monotonic() + SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


@pytest.fixture
def firefox(tmp_path):
    """Gives a function that sends one WebDriver command."""
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr")
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    words = [program, "--headless", "--marionette", "--profile", tmp_path, "about:blank"]
    port_file = tmp_path / "MarionetteActivePort"
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port), SECONDS) as connection:
                stream = connection.makefile("rb")

                def receive():
                    length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
                    return json.loads(stream.read(int(length)))

                def command(name, **parameters):
                    message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
                    connection.sendall(b"%d:%s" % (len(message), message))
                    *_, error, result = receive()
                    assert error is None, error
                    return result

                receive()
                command("NewSession")
                yield command
        finally:
            process.terminate()


def test_answering_noting_painting_and_playing(served, firefox):
    exam = served(assisted="ana")

    def reaches(frame):
        script = "return document.getElementById('frame').dataset.frame"
        eventually(lambda: firefox("ExecuteScript", script=script)["value"] == str(frame))

    def type_keys(text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        firefox("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys}])

    firefox("Navigate", url=exam.links["ana"])
    reaches(20)
    type_keys("a")
    reaches(50)
    type_keys("nred\ue007b")
    centre = firefox("FindElement", using="css selector", value="#mask")["value"]
    stroke = [{"type": "pointerMove", "origin": centre, "x": 0, "y": 0}]
    stroke += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
    firefox("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": stroke}])
    eventually(lambda: exam.saved("ana", "mask_versions").keys() == {50})
    type_keys("gp")
    reaches(80)
    assert exam.saved("ana") == {frame: ["AU"] for frame in range(20, 25)}
    assert exam.saved("ana", "notes") == {50: "red"}
