"""`crohnlab fit` with a stopwatch: prints the seconds per 32 frames of each batch, then stops.

Usage: timed_fit.py BATCHES ARGUMENTS_OF_FIT...
"""

import json
import sys
import time

from measure import finished_at

from crohnlab.cli.main import main
from crohnlab.training.batches import Batch
from crohnlab.training.classification import ClassificationTask

stamps, seconds = [time.perf_counter()], []


def stamp(module: ClassificationTask, outputs: object, batch: Batch, index: int) -> None:
    stamps.append(finished_at())
    seconds.append((stamps[-1] - stamps[-2]) * 32 / len(batch.images))
    if len(seconds) == int(sys.argv[1]):
        print(json.dumps(seconds), file=sys.__stdout__)
        raise SystemExit(0)


if __name__ == "__main__":
    ClassificationTask.on_train_batch_end = stamp
    raise SystemExit(main(["fit", *sys.argv[2:]]))
