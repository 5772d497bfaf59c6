"""Timing and peak memory, and the lines that the benchmarks print."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Measurement:
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def python(*words: object, status: int = 0) -> Measurement:
    """In a process of its own, so that neither side inherits the other's settings or memory."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=output, stderr=log)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(ended)
        output.seek(0)
        log.seek(0)
        if process.returncode != status:
            raise SystemExit(f"{words} failed:\n{log.read()}")
        return Measurement(seconds, usage.ru_maxrss / 2**20, output.read())


def crohnlab(*words: object, status: int = 0) -> Measurement:
    return python("-m", "crohnlab", *words, status=status)


def finished_at() -> float:
    """The time once a GPU has done all that it was given, since its calls return early."""
    if (torch := sys.modules.get("torch")) and torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = finished_at()
        work()
        times.append(finished_at() - started)
    return min(times)


def report(name: str, found: object, target: str = "", met: bool = True) -> None:
    verdict = f"  [target {target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"{name}: {found}{verdict}", flush=True)


def report_ratio(name: str, baseline: float, ours: float, target: float) -> None:
    found = f"{ours:.3g} s against {baseline:.3g} s, {baseline / ours:.2f}x"
    report(name, found, f"{target:g}x", baseline / ours >= target)
