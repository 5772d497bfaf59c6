import cv2
import numpy as np
import pytest

from crohnlab.exam.field_of_view import find_field_of_view
from crohnlab.exam.pictures import decode
from crohnlab.synthetic.frames import draw_frame
from crohnlab.synthetic.video import as_exported


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("boxed", [False, True])
def test_the_field_of_view_leaves_out_text_and_labels(count, boxed):
    colour = np.array([0.7, 0.42, 0.27])
    clean = [draw_frame("N", 512, colour, [n])[0] for n in range(count)]
    frames = [as_exported(view, 997 * n) for n, view in enumerate(clean)]
    for frame in frames:
        cv2.putText(frame, "NAME", (34, 62), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
        if boxed:
            frame[:70, -110:] = 255
    field = find_field_of_view(frames)
    np.testing.assert_allclose(field.box, (32, 32, 544, 544), atol=2)
    cut = field.cut(frames[0]).astype(int)
    assert not cut[:50, :70].any() and not cut[:50, -70:].any()
    assert cut.sum() > 0.995 * clean[0].sum()


def test_mucosa_that_rests_is_not_masked():
    view = draw_frame("N", 256, np.array([0.7, 0.42, 0.27]), [0])[0]
    frames = [as_exported(view, number) for number in range(32)]
    for number, frame in enumerate(frames):
        frame[90:200, 90:200] = 100 + 4 * number
    np.testing.assert_allclose(find_field_of_view(frames).box, (16, 16, 272, 272), atol=2)


@pytest.mark.parametrize("count", [1, 2, 8, 20])
@pytest.mark.parametrize(
    "surround", [(60, 60, 60), (255, 255, 255), (20, 40, 120), (220, 190, 150)]
)
@pytest.mark.parametrize("grey", [False, True])
def test_a_name_on_any_surround_is_masked_however_few_the_frames(count, surround, grey):
    frames = []
    for number in range(count):
        view = draw_frame("N", 128, np.array([0.5] * 3 if grey else [0.7, 0.42, 0.27]), [number])[0]
        frame = np.pad(view, ((16, 16), (16, 16), (0, 0)))
        frame[~frame.any(axis=2)] = surround
        ink = (0, 0, 0) if sum(surround) > 400 else (255, 255, 255)
        cv2.putText(frame, "DUPONT Jean 1961", (2, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink)
        frames.append(decode(cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes()))
    field = find_field_of_view(frames)
    np.testing.assert_allclose(field.box, (16, 16, 144, 144), atol=4)
    assert field.inside.mean() / 255 == pytest.approx(np.pi / 4, abs=0.06)


@pytest.mark.parametrize("count", [1, 8])
def test_a_picture_that_fills_its_frame_is_kept_whole(count):
    views = [draw_frame("AU", 128, np.array([0.7, 0.42, 0.27]), [n])[0] for n in range(count)]
    field = find_field_of_view([view[24:104, 24:104] for view in views])
    assert field.box == (0, 0, 80, 80) and field.inside.all()
