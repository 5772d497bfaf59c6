"""Sets of frame numbers as spans, which stay short when a whole exam has one answer."""

from collections.abc import Iterable, Sequence

Span = tuple[int, int]  # the first frame and the last
LAST_FRAME = 2**31
WHOLE_EXAM: Span = (0, LAST_FRAME)
NO_FRAME: Span = (0, -1)


def merged(spans: Iterable[Sequence[int]]) -> list[Span]:
    """The same frames as the fewest spans, in order."""
    joined: list[Span] = []
    for first, last in sorted(map(tuple, spans)):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined


def spans_of(frames: Iterable[int]) -> list[Span]:
    """Frame numbers as the fewest spans."""
    return merged((frame, frame) for frame in frames)


def describe(frames: Sequence[int]) -> str:
    """Frames in order, as words for a sentence."""
    if len(frames) == 1:
        return f"frame {frames[0]}"
    return f"{len(frames):,} frames from {frames[0]} to {frames[-1]}"
