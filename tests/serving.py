"""The reading app as a user starts it, in a process of its own; or more cheaply, in a thread."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import takewhile


@contextmanager
def serving(exam, *options):
    """Gives the links by reader, and the process, which is killed at the end."""
    words = [sys.executable, "-m", "crohnlab", "review", exam, "--port", "0", "--json", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = "".join(takewhile(lambda line: line != "}\n", process.stdout)) + "}"
            yield {one["reader"]: one["link"] for one in json.loads(printed)["readers"]}, process
        finally:
            process.kill()


@contextmanager
def serving_in_thread(cohort, port=0):
    """Gives the address with which the cohort's links start."""
    from crohnlab.review.server import create_server, listen

    listener, address = listen("127.0.0.1", port)
    server = create_server(cohort)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
