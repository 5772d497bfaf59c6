"""An exam's frames in order, from a video or a folder, with an account of what was lost."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from crohnlab.errors import UserError, listed
from crohnlab.files.digests import digest
from crohnlab.files.images import checksum, collect_images, image_size, load_image
from crohnlab.files.parallel import in_parallel

MAX_FRAMES = 1_000_000
MAX_SIDE = 2160
SAMPLES = 32  # frames that show where the field of view is
# Playlists and scripts are left out: they could make FFmpeg open other files or the network.
CONTAINERS = "mpeg,mpegts,avi,mov,matroska,asf"
CLOSED_FORMATS = (".gvf", ".gvi")
Shape = tuple[int, ...]


@dataclass
class Frame:
    number: int
    pixels: np.ndarray
    time_s: float | None = None
    name: str | None = None


class FrameFolder:
    """Images in the natural order of their names."""

    def __init__(self, path: Path) -> None:
        self.path, self.images = path, collect_images([path])
        self.expected = _within_limit(path, len(self.images))
        self.fingerprint = digest([*self.images, *in_parallel(checksum, [*self.images.values()])])
        self._unreadable: list[int] = []
        self._by_shape: dict[Shape, list[Path]] = defaultdict(list)
        for image in self.images.values():
            with suppress(UserError):  # `frames` reports it
                self._by_shape[image_size(image)[::-1]].append(image)
        for shape, images in self._by_shape.items():
            _check_shape(images[0], shape)

    def samples(self, shape: Shape) -> list[np.ndarray]:
        paths = self._by_shape[shape]
        loaded = map(_load_if_whole, paths[:: max(1, len(paths) // SAMPLES)])
        return [pixels for pixels in loaded if pixels is not None]

    def frames(self, start: int, kept: set[int]) -> Iterator[Frame]:
        self._unreadable = [number for number in range(start) if number not in kept]
        for number, (name, path) in islice(enumerate(self.images.items()), start, None):
            if (pixels := _load_if_whole(path)) is None:
                self._unreadable.append(number)
            else:
                yield Frame(number, pixels, name=name)

    @property
    def problems(self) -> list[str]:
        numbers = listed(self._unreadable)
        return [f"These frames' files cannot be read: {numbers}."] * bool(self._unreadable)


class Video:
    """Decoded in sequence and counted, since seeking and declared counts are inexact."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[str] = []
        self._to_rgb = VideoReformatter()
        self._samples: list[np.ndarray] = []
        self.expected = self._survey()
        self.fingerprint = checksum(path)

    def _open(self) -> Any:
        options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
        try:
            container = av.open(
                f"file:{self.path.absolute()}", container_options=options, metadata_errors="ignore"
            )
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path} is cut short, or is not an MPEG, AVI or MP4 video. Nothing was "
                "screened. Copy or export it again."
            ) from error
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            container.close()
            raise UserError(f"{self.path} has no video that can be decoded. Export it again.")
        return container

    def _survey(self) -> int:
        """Count the packets, see whether the file ends early, and sample it from end to end."""
        with self._open() as container:
            stream = container.streams.best("video")
            _check_shape(self.path, (stream.height, stream.width))
            count, end, keyframes, stride, seen = 0, 0.0, [], 1, 0
            for packet in self._packets(container, None):
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                count = _within_limit(self.path, count + 1)
                if packet.is_keyframe and (seen := seen + 1) % stride == 0:
                    keyframes.append(packet)
                    if len(keyframes) == 2 * SAMPLES:
                        keyframes, stride = keyframes[1::2], 2 * stride
            if _ends_early(container, stream, count, end):
                self._report(f"The file is cut short: its header promises over {count:,} frames.")
            for packet in keyframes:
                with suppress(av.FFmpegError):  # `frames` reports it
                    stream.codec_context.flush_buffers()
                    decoded = [*stream.decode(packet), *stream.decode(None)]
                    self._samples += map(self._pixels, decoded)
        if len(self._samples) < SAMPLES:  # a short clip has few keyframes
            step = min(16, max(1, count // SAMPLES))
            self._samples += map(self._pixels, islice(self._decode(), 0, step * SAMPLES, step))
        return count

    def samples(self, shape: Shape) -> list[np.ndarray]:
        return [pixels for pixels in self._samples if pixels.shape[:2] == shape]

    def frames(self, start: int, kept: set[int]) -> Iterator[Frame]:
        first = None  # MPEG's clock need not start at zero
        for number, frame in enumerate(self._decode()):
            first = frame.time if first is None else first
            if number >= start:
                time_s = None if frame.time is None else round(frame.time - first, 6)
                yield Frame(number, self._pixels(frame), time_s)

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        try:
            yield from (packet for packet in container.demux(stream) if packet.size)
        except av.FFmpegError:
            self._report("The file breaks off in the middle of its data.")

    def _decode(self) -> Iterator[Any]:
        """Goes on after damage, since one bad frame must not cost the rest of the exam."""
        with self._open() as container:
            stream, count, damaged = container.streams.best("video"), 0, []
            stream.thread_count = 1  # threads hide damage, and the network needs the cores
            for packet in chain(self._packets(container, stream), [None]):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    frames = []
                    damaged.append(count)
                if (packet and packet.is_corrupt) or any(frame.is_corrupt for frame in frames):
                    damaged.append(count)
                count += len(frames)
                yield from frames
        if damaged:
            self._report(
                f"The video is damaged or cut short near frame {listed(dict.fromkeys(damaged))}. "
                "Frames may be missing there, which shifts the numbers of later ones."
            )

    def _pixels(self, frame: Any) -> np.ndarray:
        return self._to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()

    def _report(self, problem: str) -> None:
        self.problems = list(dict.fromkeys([*self.problems, problem]))


def open_source(path: Path) -> FrameFolder | Video:
    if path.suffix.lower() in CLOSED_FORMATS:
        raise UserError(
            f"{path} is in PillCam's own format, which has no public description. Open the exam "
            "in the PillCam reader, export the video as MPEG or its frames as JPEG, and give that."
        )
    if not path.exists():
        raise UserError(f"{path} is missing. Give a video, or a folder of frames.")
    return FrameFolder(path) if path.is_dir() else Video(path)


def _ends_early(container: Any, stream: Any, packets: int, end_s: float) -> bool:
    """Fewer packets than declared is no proof: AVI skips repeats, and MP4 edits hide some."""
    if container.format.name == "avi":  # FFmpeg shrinks an AVI's duration to fit the file
        declared = float(stream.frames * stream.time_base)
    elif stream.frames:
        declared = float((stream.duration or 0) * stream.time_base)
    else:  # where it is no more than an estimate, the end cannot fall a second short of it
        return end_s < (container.duration or 0) / av.time_base - 1
    return packets < stream.frames and end_s < declared - 0.5 * declared / stream.frames


def _load_if_whole(path: Path) -> np.ndarray | None:
    try:
        return load_image(path)
    except UserError:
        return None


def _check_shape(path: Path, shape: Shape) -> None:
    if min(shape) > MAX_SIDE or max(shape) > 2 * MAX_SIDE:
        raise UserError(f"{path} is over the limit of {2 * MAX_SIDE} x {MAX_SIDE} px. Shrink it.")


def _within_limit(path: Path, frames: int) -> int:
    if frames > MAX_FRAMES:
        raise UserError(f"{path} is over the limit of {MAX_FRAMES:,} frames an exam. Split it.")
    return frames
