"""An exam that is a video."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from crohnlab.errors import UserError, listed
from crohnlab.exam.source import SAMPLES, Frame, Shape, Source
from crohnlab.files.digests import file_digest

RAW_STREAMS = ("mpegvideo", "m4v", "h264", "hevc")  # which declare no length
# Playlists and scripts are left out: they could make FFmpeg open other files or the network.
CONTAINERS = ("mpeg", "mpegts", "avi", "mov", "matroska", "asf", *RAW_STREAMS)
MOST_REORDERED = 16  # frames that a decoder may hold back
CLOCK_RESET_S = 1  # a smaller step backwards is only an inexact stamp


@dataclass(frozen=True)
class _Orientation:
    """The turn or flip that a video asks its player for, to the nearest quarter turn."""

    transposed: bool = False
    across: int = 1
    down: int = 1

    @classmethod
    def of(cls, frame: Any) -> Self:
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        # FFmpeg's matrix shows the point (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        across, down = (c, b) if transposed else (a, d)
        return cls(transposed, -1 if across < 0 else 1, -1 if down < 0 else 1)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.swapaxes(0, 1) if self.transposed else pixels
        return np.ascontiguousarray(pixels[:: self.down, :: self.across])


class _PlaybackClock:
    """Seconds from the first frame, which never run backwards.

    MPEG's stamps need not start at zero, and start again where files were joined end to end.
    """

    def __init__(self) -> None:
        self._origin: float | None = None
        self._last = self._step = 0.0

    def time_of(self, stamp: float | None) -> float | None:
        if stamp is None:
            return None
        if self._origin is None or stamp - self._origin < self._last - CLOCK_RESET_S:
            self._origin = stamp - self._last - self._step
        time = max(stamp - self._origin, self._last)
        self._last, self._step = time, (time - self._last) or self._step
        return round(time, 6)


class Video(Source):
    """Decoded in sequence and counted, since seeking and declared counts are inexact."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._to_rgb = VideoReformatter()
        self._orientation: _Orientation | None = None
        with self._open() as container:
            stream = container.streams.best("video")
            self._check_shape((stream.codec_context.height, stream.codec_context.width))
            covers = av.stream.Disposition.attached_pic
            tracks = sum(covers not in track.disposition for track in container.streams.video)
        if tracks > 1:
            self.report(
                f"The file has {tracks} video tracks, and only one was read. Export each camera "
                "as a file of its own."
            )

    @cached_property
    def fingerprint(self) -> str:
        return file_digest(self.path)

    @property
    def expected(self) -> int:
        return self._survey[0]

    def samples(self, shape: Shape) -> list[np.ndarray]:
        return [pixels for pixels in self._survey[1] if pixels.shape[:2] == shape]

    def frames(self, start: int, kept: set[int]) -> Iterator[Frame]:
        clock = _PlaybackClock()
        for number, (frame, stamp) in enumerate(self._decode()):
            time_s = clock.time_of(stamp)
            if number >= start:
                yield Frame(number, self._pixels(frame), time_s)

    def _open(self) -> Any:
        options = {"format_whitelist": ",".join(CONTAINERS), "protocol_whitelist": "file"}
        try:
            container = av.open(f"file:{self.path.absolute()}", container_options=options)
        except PermissionError as error:
            raise UserError(f"Cannot read {self.path}. Check its permissions.") from error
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

    @cached_property
    def _survey(self) -> tuple[int, list[np.ndarray]]:
        """The count of packets, and frames from end to end. It notes a file that ends early."""
        samples: list[np.ndarray] = []
        with self._open() as container:
            stream = container.streams.best("video")
            count, end_s, keyframes = self._scan(container, stream)
            if _ends_early(container, stream, count, end_s):
                self.report(
                    f"The file is cut short: its header promises over {count:,} frames.",
                    (count, max(count, stream.frames - 1)),
                )
            for packet in keyframes:
                with suppress(av.FFmpegError):  # `frames` reports it
                    stream.codec_context.flush_buffers()
                    samples += map(self._pixels, [*stream.decode(packet), *stream.decode(None)])
        if len(samples) < SAMPLES:  # a short clip has few keyframes
            step = min(16, max(1, count // SAMPLES))
            early = islice(self._decode(), 0, step * SAMPLES, step)
            samples += [self._pixels(frame) for frame, _ in early]
        return count, samples

    def _scan(self, container: Any, stream: Any) -> tuple[int, float, list[Any]]:
        """Without decoding: the video's packets counted, the file's last time, some keyframes."""
        count, end_s, keyframes, stride, keyframes_seen = 0, 0.0, [], 1, 0
        for packet in self._packets(container, None):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            self._check_length(count := count + 1)
            keyframes_seen += packet.is_keyframe
            if packet.is_keyframe and keyframes_seen % stride == 0:
                keyframes.append(packet)
                if len(keyframes) == 2 * SAMPLES:
                    keyframes, stride = keyframes[1::2], 2 * stride
        return count, end_s, keyframes

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        count = 0
        try:
            for packet in container.demux(stream):
                if packet.size:
                    count += packet.stream.type == "video"
                    yield packet
        except av.FFmpegError:
            self.report("The file breaks off in the middle of its data.", (count, count))

    def _decode(self) -> Iterator[tuple[Any, float | None]]:
        """Each frame with its stamp in seconds. A bad frame does not cost the rest."""
        with self._open() as container:
            stream, count, damaged = container.streams.best("video"), 0, []
            # Threads hide damage, and the network needs the cores.
            stream.codec_context.thread_count = 1
            slots: deque[float] = deque(maxlen=MOST_REORDERED + 1)
            by_slot = _lacks_display_times(container, stream)
            for packet in chain(self._packets(container, stream), [None]):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    damaged.append(count)
                    continue
                if by_slot and packet is not None and packet.dts is not None:
                    slots.append(float(packet.dts * packet.time_base))
                if (packet and packet.is_corrupt) or any(frame.is_corrupt for frame in frames):
                    damaged.append(count)
                count += len(frames)
                for frame in frames:
                    yield frame, slots.popleft() if slots else frame.time
        if places := list(dict.fromkeys(damaged)):
            self.report(
                f"The video is damaged or cut short near frame {listed(places)}. Frames may be "
                "missing there, which shifts the numbers of later ones.",
                *[(place, place) for place in places],
            )

    def _pixels(self, frame: Any) -> np.ndarray:
        self._orientation = self._orientation or _Orientation.of(frame)
        pixels = self._to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
        return self._orientation.apply(pixels)


def _lacks_display_times(container: Any, stream: Any) -> bool:
    """AVI and WMV stamp packets in the order of decoding, and for these codecs FFmpeg cannot work
    out the order of display. The nth frame shown then takes the time of the nth packet."""
    return container.format.name in ("avi", "asf") and stream.codec_context.name in ("h264", "hevc")


def _ends_early(container: Any, stream: Any, packets: int, end_s: float) -> bool:
    """Fewer packets than declared is no proof: AVI skips repeats, and MP4 edits hide some."""
    if container.format.name in RAW_STREAMS:  # any length is FFmpeg's guess from the bit rate
        return False
    if container.format.name == "avi":  # FFmpeg shrinks an AVI's duration to fit the file
        declared = float(stream.frames * stream.time_base)
    elif stream.frames:
        declared = float((stream.duration or 0) * stream.time_base)
    elif container.format.name.startswith("matroska"):  # it declares its length exactly
        slack = max(0.1, 1.5 * end_s / max(1, packets))  # the last frame may have no duration
        return end_s < (container.duration or 0) / av.time_base - slack
    else:  # where it is no more than an estimate, the end cannot fall a second short of it
        return end_s < (container.duration or 0) / av.time_base - 1
    return packets < stream.frames and end_s < declared - 0.5 * declared / stream.frames
