"""Decoded frames on disk, shared by folds and runs."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from crohnlab.config.data_settings import DataConfig
from crohnlab.files.atomic import atomic_file, remove_abandoned
from crohnlab.files.digests import digest
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.privacy import lock_file, make_folder
from crohnlab.progress import progress

DECODER_VERSION = 2  # raise it when `load_image` gives other pixels


class FrameCache:
    """Frames as uint8 (size, size, 3). Building it decodes, and so checks, every frame.

    Frames past the size limit are decoded on demand. Reads are plain file reads, not a memory
    map, whose pages would count towards a job's memory limit.
    """

    def __init__(self, frames: pd.DataFrame, size: int, data: DataConfig) -> None:
        self.paths: Sequence[Path] = [Path(path) for path in frames["path"]]
        self.size = size
        self._frame_bytes = size * size * 3
        folder = Path(data.cache_dir) if data.cache_dir else user_cache_path("crohnlab")
        make_folder(folder)
        self._file = folder / f"{digest([DECODER_VERSION, size, *frames['checksum']])}.frames"
        with lock_file(folder / "frames.lock"):
            if not self._file.exists():
                self._build(int(data.cache_gb * 2**30))
            os.utime(self._file)
            self._cached = self._file.stat().st_size // self._frame_bytes

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> np.ndarray:
        if index < self._cached:
            with suppress(FileNotFoundError):  # another run may have needed the room
                offset = int(index) * self._frame_bytes
                pixels = np.fromfile(self._file, np.uint8, self._frame_bytes, offset=offset)
                return pixels.reshape(self.size, self.size, 3)
        return load_image(self.paths[index], self.size)

    def _build(self, limit: int) -> None:
        folder = self._file.parent
        remove_abandoned(folder)
        room = min(limit, len(self) * self._frame_bytes)
        _evict_oldest(folder, keep_bytes=limit - room)
        # Checkpoints matter more than the cache, and often share its disk.
        capacity = min(room, shutil.disk_usage(folder).free // 2) // self._frame_bytes
        decoded = in_parallel(partial(load_image, size=self.size), self.paths)
        with atomic_file(self._file) as file:
            for index, pixels in enumerate(progress(decoded, "Decoding frames", len(self))):
                if index < capacity:
                    file.write(pixels.tobytes())


def _evict_oldest(folder: Path, keep_bytes: int) -> None:
    for file in sorted(folder.glob("*.frames"), key=lambda path: -path.stat().st_mtime):
        keep_bytes -= file.stat().st_size
        if keep_bytes < 0:
            file.unlink()
