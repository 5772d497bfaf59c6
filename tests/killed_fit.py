"""`fit` in a process that is killed in the middle of an epoch."""

import multiprocessing
import os
import signal

from crohnlab.cli.main import main
from crohnlab.sweeps.runner import PRELOADED
from crohnlab.training.classification import ClassificationTask


def _fit_until(epoch, words):
    def die(task, _, index):
        if (task.current_epoch, index) == (epoch, 3):
            os.kill(os.getpid(), signal.SIGKILL)

    ClassificationTask.on_train_batch_start = die
    main(words)


def kill_in_epoch(epoch, *words):
    """It comes from the server of the sweeps' jobs, so torch is imported once for them all."""
    multiprocessing.set_forkserver_preload(PRELOADED)
    process = multiprocessing.get_context("forkserver").Process(
        target=_fit_until, args=(epoch, words)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
