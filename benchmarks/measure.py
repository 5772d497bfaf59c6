"""Timing and peak memory, and the lines that the benchmarks print."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Measurement:
    """CPU time adds up all the processes of the work, and memory is the peak of the largest."""

    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def python(*words: object, status: int = 0) -> Measurement:
    """In a process of its own, so that neither side inherits the other's settings or memory."""
    # A fork server outlives its parent. Adopting it is the only way to learn what its jobs used.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        command, started = [sys.executable, *map(str, words)], time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=log, process_group=0)
        try:
            _, ended, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            raise
        seconds, usages = time.perf_counter() - started, [usage]
        with suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-process.pid, 0)[2])
        process.returncode = os.waitstatus_to_exitcode(ended)
        output.seek(0)
        log.seek(0)
        if process.returncode != status:
            raise SystemExit(f"{words} failed:\n{log.read()}")
        cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
        peak = max(usage.ru_maxrss for usage in usages) / 2**20
        return Measurement(seconds, cpu_seconds, peak, output.read())


def crohnlab(*words: object, status: int = 0) -> Measurement:
    return python("-m", "crohnlab", *words, status=status)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def called(work: Callable[..., object], *arguments: object) -> Measurement:
    """One call in this process, whose peak memory includes whatever came before."""
    started, cpu_before = time.perf_counter(), time.process_time()
    work(*arguments)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_before
    return Measurement(seconds, cpu_seconds, peak_gigabytes())


def in_new_process(start_method: str, work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context(start_method)) as pool:
        return pool.submit(work, *arguments).result()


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
