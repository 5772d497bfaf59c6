"""One fold in a process of its own. `side_by_side` starts this module, and reads what it reports.

The work arrives on standard input, and the process stops when that closes, so it never outlives its
parent. Unlike `multiprocessing`, this does not run the caller's script a second time.
"""

import json
import os
import pickle
import signal
import sys
import threading
import traceback
from typing import IO, Any

import lightning as L
import torch

from crohnlab.allocator import keep_freed_memory
from crohnlab.errors import UserError
from crohnlab.training.fold import train_unless_busy


def _report(channel: IO[str], **news: Any) -> None:
    print(json.dumps(news), file=channel, flush=True)


class _ReportProgress(L.Callback):
    def __init__(self, channel: IO[str]) -> None:
        self.channel = channel

    def on_train_batch_end(
        self, trainer: Any, task: Any, loss: Any, batch: Any, index: int
    ) -> None:
        epochs = trainer.current_epoch + (index + 1) / trainer.num_training_batches
        _report(self.channel, share=epochs / trainer.max_epochs)


def _stop_with_parent() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


def main() -> int:
    """Train the fold that the parent sends. Gives the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl+C too, and stops us
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what libraries print must stay out of the channel
    experiment, cache, folder, threads = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    keep_freed_memory()
    torch.set_num_threads(threads)
    try:
        train_unless_busy(experiment, cache, folder, _ReportProgress(channel))
    except UserError as error:
        _report(channel, mistake=str(error))
    except Exception:
        _report(channel, fault=traceback.format_exc())
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
