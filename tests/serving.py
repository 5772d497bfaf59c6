"""The reading app as a user starts it, in a process of its own."""

import json
import subprocess
import sys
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
