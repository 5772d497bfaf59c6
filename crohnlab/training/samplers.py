"""Which frames each process sees, and in what order.

Both samplers derive from `DistributedSampler` only so that Lightning leaves them in place. Its own
pads a set with repeats, and forgets its order when a run resumes.
"""

from collections.abc import Callable, Iterator

import numpy as np
from torch.utils.data import DistributedSampler

from crohnlab.training.batches import Key
from crohnlab.training.seeding import Stream, derive_seed


class ShuffledBatches(DistributedSampler[list[Key]]):
    """One process's training batches. They differ in size by at most one frame, since a tiny last
    batch would upset batch norm, and every frame is seen once in an epoch.

    `current` gives the epoch that is starting, and the frames' size in it if they are still small.
    """

    def __init__(
        self,
        rows: np.ndarray,
        batch_size: int,
        seed: tuple[int, int],
        current: Callable[[], tuple[int, int | None]],
        processes: int = 1,
        rank: int = 0,
    ) -> None:
        super().__init__(rows, processes, rank)  # type: ignore[arg-type]
        self.rows, self.position, self.current = rows, seed, current
        per_process = len(rows) // processes
        self.count = max(1, min(-(-per_process // batch_size), per_process // 2))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[Key]]:
        epoch, size = self.current()
        order = np.random.default_rng(derive_seed(Stream.ORDER, *self.position, epoch))
        own = order.permutation(self.rows)[self.rank :: self.num_replicas]
        for batch in np.array_split(own, self.count):
            yield [Key(row, epoch, size) for row in batch.tolist()]


class EveryFrame(DistributedSampler[Key]):
    """The frames in their order and unchanged. Every process scores them all."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__(rows, num_replicas=1, rank=0, shuffle=False)  # type: ignore[arg-type]
        self.rows = rows

    def __iter__(self) -> Iterator[Key]:
        return map(Key, self.rows.tolist())
