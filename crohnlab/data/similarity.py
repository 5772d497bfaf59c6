"""Near-duplicate frames, found from their pixels alone.

Frames are compared by the correlation of their band-passed centres, at the best of small shifts
and the eight rotations and flips. The band drops lighting and noise, and the centre drops the
field of view's rim: both would make any two frames look alike. A coarse search picks each frame's
likeliest partners, so that the exact comparison is made for only a few pairs a frame.
"""

import cv2
import numpy as np
import pandas as pd
from scipy import fft
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crohnlab.data.cache import FrameCache

SIZE = 64
BAND = (0.75, 3.0)  # Gaussian sigmas, in pixels at SIZE
COARSE_BAND = (2.5, 8.0)
COARSE_STEP = 4
RADIUS = 23
MAX_SHIFT = 6
CANDIDATES = 8
NEAR_DUPLICATE = 0.6
SAME_SCENE = 0.45  # enough between frames that are close in the order of recording
CHUNK = 32  # pairs at a time; the spectra of more fall out of the processor's cache

_offsets = np.arange(SIZE) - (SIZE - 1) / 2
_DISC = (np.hypot(*np.meshgrid(_offsets, _offsets)) <= RADIUS).astype(np.float32)
_SHIFTS = np.arange(-MAX_SHIFT, MAX_SHIFT + 1)


def dihedral(images: np.ndarray, index: int) -> np.ndarray:
    """One of the eight rotations and flips of the last two axes; 0 changes nothing."""
    return np.rot90(images[..., ::-1] if index >= 4 else images, index % 4, axes=(-2, -1))


def similar_pairs(frames: FrameCache) -> pd.DataFrame:
    """Each frame's likeliest partners: positions `a` < `b` and `similarity`, highest first."""
    grey = np.stack([cv2.cvtColor(frames[i], cv2.COLOR_RGB2GRAY) for i in range(len(frames))])
    a, b, turn = _candidates(grey)
    similarity = np.empty(len(a), np.float32)
    bands = np.stack([_texture(image).astype(np.float16) for image in grey])
    energy = np.concatenate([_energy(bands[at : at + CHUNK]) for at in range(0, len(bands), CHUNK)])
    for index in range(8):
        rows = np.flatnonzero(turn == index)
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            templates, partners = dihedral(bands[a[chunk]], index), b[chunk]
            similarity[chunk] = best_correlation(templates, bands[partners], energy[partners])
    pairs = pd.DataFrame({"a": np.minimum(a, b), "b": np.maximum(a, b), "similarity": similarity})
    pairs = pairs.sort_values(["similarity", "a", "b"], ascending=[False, True, True])
    return pairs.drop_duplicates(["a", "b"]).reset_index(drop=True)


def texture_of(frame: np.ndarray) -> np.ndarray:
    """Of an RGB frame of `SIZE`, for `are_near_duplicates`."""
    return _texture(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))


def are_near_duplicates(first: np.ndarray, second: np.ndarray) -> bool:
    """Upright only, as between frames of one video."""
    return bool(best_correlation(first[None], second[None])[0] >= NEAR_DUPLICATE)


def near_duplicates(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["similarity"] >= NEAR_DUPLICATE]


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, shared by those that the links a-b connect."""
    links = coo_array((np.ones(len(a), bool), (a, b)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _band_pass(image: np.ndarray, sigmas: tuple[float, float]) -> np.ndarray:
    fine, coarse = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma) for sigma in sigmas)
    return fine - coarse


def _texture(image: np.ndarray) -> np.ndarray:
    """The band at an even contrast, or else one strong edge would decide the correlation."""
    band = _band_pass(image, BAND)
    return band / np.sqrt(cv2.GaussianBlur(band**2, (0, 0), BAND[1]) + 1)


def _candidates(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs (a, b), and the turn of a under which it is most like b."""
    side = SIZE // COARSE_STEP

    def shrink(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

    coarse = np.stack([shrink(_band_pass(image, COARSE_BAND)) for image in grey])
    inside = shrink(_DISC) > 0.5
    coarse -= coarse[:, inside].mean(axis=1)[:, None, None]
    coarse /= np.linalg.norm(coarse[:, inside], axis=1)[:, None, None] + 1e-6
    upright = np.ascontiguousarray(coarse[:, inside])
    count = min(CANDIDATES, len(grey) - 1)
    chunks = []
    for start in range(0, len(grey), 128):
        rows = np.arange(start, min(start + 128, len(grey)))
        turned = np.stack([dihedral(coarse[rows], index)[:, inside] for index in range(8)])
        scores = (turned.reshape(-1, upright.shape[1]) @ upright.T).reshape(8, len(rows), -1)
        local = np.arange(len(rows))[:, None]
        scores[:, local[:, 0], rows] = -np.inf
        # Most duplicates are upright, and chance matches in seven turns must not crowd them out.
        for allowed in (scores[:1], scores):
            partners = np.argpartition(allowed.max(axis=0), -count)[:, len(grey) - count :]
            turns = allowed[:, local, partners].argmax(axis=0)
            chunks.append(np.stack([rows.repeat(count), partners.ravel(), turns.ravel()]))
    a, b, turn = np.unique(np.concatenate(chunks, axis=1), axis=1)
    return a, b, turn


def best_correlation(
    templates: np.ndarray, images: np.ndarray, energy: np.ndarray | None = None
) -> np.ndarray:
    """Normalised correlation of each template's disc with its image, at the best shift.

    `energy` saves working out the images' `_energy` again.
    """
    energy = _energy(images) if energy is None else energy
    templates, images = templates.astype(np.float32) * _DISC, images.astype(np.float32)
    both = energy * (templates**2).sum(axis=(1, 2), keepdims=True)
    return (_correlate(templates, images) / np.sqrt(both + 1)).max(axis=(1, 2))


def _energy(images: np.ndarray) -> np.ndarray:
    """(images, shifts, shifts): the sum of squares within the disc at each shift."""
    return _correlate(_DISC, images.astype(np.float32) ** 2).clip(0)


def _correlate(kernels: np.ndarray, planes: np.ndarray) -> np.ndarray:
    spectrum = fft.rfft2(kernels, workers=-1).conj() * fft.rfft2(planes, workers=-1)
    return fft.irfft(fft.ifft(spectrum, axis=1)[:, _SHIFTS], axis=2)[..., _SHIFTS]
