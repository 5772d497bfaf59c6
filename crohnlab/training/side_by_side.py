"""Training several folds at once, each in a process of its own."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any

from crohnlab.data.cache import FrameCache
from crohnlab.errors import UserError
from crohnlab.progress import progress
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.training.experiment import Experiment
from crohnlab.training.sharing import Sharing

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
STOPPED = (128 + signal.SIGTERM, -signal.SIGTERM)  # as when a cluster pre-empts the job


class SideBySide:
    """The processes of some folds. If one fails, or the caller is stopped, they all stop."""

    def __init__(self, experiment: Experiment, cache: FrameCache, sharing: Sharing) -> None:
        self.experiment, self.cache, self.sharing = experiment, cache, sharing
        self._processes: list[Any] = []
        self._is_stopping, self._lock = False, threading.Lock()

    def train(self, folders: Sequence[FoldFolder]) -> None:
        """Train these folds. One that another run of `fit` holds is left unfinished."""
        bar = progress(
            None,
            "Folds",
            total=len(folders),
            bar_format="{l_bar}{bar}| {n:.1f}/{total} [{elapsed}<{remaining}]",
            disable=not self.experiment.config.trainer.enable_progress_bar,
            smoothing=0.002,
            leave=True,
            delay=0,
        )
        with bar, ThreadPoolExecutor(self.sharing.folds) as pool:
            try:
                for fold in as_completed([pool.submit(self._run, item, bar) for item in folders]):
                    fold.result()
            finally:
                self._stop()

    def _stop(self) -> None:
        with self._lock:
            self._is_stopping = True
            for process in self._processes:
                with suppress(BrokenPipeError):
                    process.stdin.close()

    def _start(self, folder: FoldFolder) -> Any:
        threads = self.sharing.threads
        # The same search path, so that the user's classes are found where they were here.
        variables = {"PYTHONPATH": os.pathsep.join(sys.path)}
        variables |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        command = [sys.executable, "-P", "-m", "crohnlab.training.fold_process"]
        pipe = subprocess.PIPE
        process: Any = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, env=os.environ | variables
        )
        with suppress(BrokenPipeError):  # it died, which its exit status will show
            pickle.dump((self.experiment, self.cache, folder, threads), process.stdin)
            process.stdin.flush()
        with self._lock:
            self._processes.append(process)
        if self._is_stopping:
            self._stop()
        return process

    def _run(self, folder: FoldFolder, bar: Any) -> None:
        if self._is_stopping:
            return
        shown, news = 0.0, {}
        with self._start(folder) as process:
            for news in map(json.loads, process.stdout):
                share = news.get("share", shown)
                with self._lock:
                    bar.update(min(share - shown, bar.total - bar.n))
                shown = share
            status = process.wait()
        if "mistake" in news:
            raise UserError(news["mistake"])
        if "fault" in news:
            raise RuntimeError(f"Fold {folder.number} failed.\n{news['fault']}")
        if status in STOPPED:
            raise SystemExit(STOPPED[0])
        if status:
            raise UserError(
                f"The process of fold {folder.number} ended with status {status}, perhaps for lack "
                "of memory. Run the same command with trainer.parallel_folds=1 to go on."
            )
        with self._lock:
            bar.update(min(1 - shown, bar.total - bar.n))
