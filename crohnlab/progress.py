"""Progress bars that stay quiet in a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LINES_IN_A_LOG = 30


def progress(
    items: Iterable[Any] | None, title: str, total: int | None = None, **options: Any
) -> Any:
    interval = 0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LINES_IN_A_LOG
    quiet = {"leave": False, "delay": max(2, interval), "mininterval": interval, "maxinterval": 60}
    return tqdm(items, title, total, **(quiet | options))
