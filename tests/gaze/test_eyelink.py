import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crohnlab.errors import UserError

LEFT_OUT = ("at_onset", "outside", "no_image", "other_images", "in_repeats", "other_eye")


def asc(script):
    """A file from steps parted by semicolons, 5 ms apart.

    A number is a fixation of 200 ms, that far along the diagonal of a centred stimulus.
    """
    lines, time = [], 1000
    for step in (step.strip() for step in script.split(";")):
        if step.isdigit():
            at = 150 + int(step)
            lines.append(f"EFIX R {time + 100} {time + 300} 200 {at} {at} 900")
            time += 350
        elif step in ("START", "END"):
            lines.append(f"{step} {time} RIGHT EVENTS")
        elif step.endswith(".png") and " " not in step:
            lines.append(f"MSG {time} !V IMGLOAD CENTER pictures\\{step} 200 200")
        else:
            lines.append(f"MSG {time} {step}")
        time += 5
    return {"r.asc": "\n".join(lines)}


def along(**by_image):
    return {f"{image}.png": [(at, at) for at in places] for image, places in by_image.items()}


TWO_TRIALS = {
    "one recording": "START; TRIALID 1; a.png; 1; 2; TRIAL_RESULT 0; TRIALID 2; b.png; 3; END",
    "no results": "START; TRIALID 1; a.png; 1; 2; TRIALID 2; b.png; 3; END",
    "start first": "START; TRIALID 1; a.png; 1; 2; END; START; TRIALID 2; b.png; 3; END",
    "image before id": "START; a.png; TRIALID 1; 1; 2; END; START; b.png; TRIALID 2; 3; END",
    "image before id in a block": "START; a.png; TRIALID 1; 1; 2; b.png; TRIALID 2; 3; END",
    "image before start": "TRIALID 1; a.png; START; 1; 2; END; TRIALID 2; b.png; START; 3; END",
    "id before the last end": "TRIALID 1; START; a.png; 1; 2; TRIALID 2; END; START; b.png; 3; END",
    "no ids": "START; a.png; 1; 2; END; START; b.png; 3; END",
    "no ids, image first": "a.png; START; 1; 2; END; b.png; START; 3; END",
    "second image": "TRIALID 1; START; a.png; 1; 2; b.png; 3; END",
    "late": "TRIALID 1; START; 1; 2; a.png; END; TRIALID 2; START; 3; END; b.png; TRIAL_RESULT 0",
    "late, with onsets": "TRIALID 1; START; 9; SYNCTIME; 1; 2; blank_screen; 9; a.png; END; "
    "TRIALID 2; START; 9; SYNCTIME; 3; END; b.png",
    "cleared": "TRIALID 1; START; a.png; 1; 2; !V CLEAR 9 9 9; 9; END; "
    "TRIALID 2; START; image_onset; !V CLEAR 9 9 9; b.png; 3; blank_screen; 9; END",
    "between trials": "START; 9; TRIALID 1; a.png; 1; 2; TRIAL_RESULT 0; 9; "
    "TRIALID 2; b.png; 3; TRIAL_RESULT 0; 9; END",
    "a cross and a mask": "TRIALID 1; START; cross.png; 9; a.png; 1; 2; mask.png; 9; END; "
    "TRIALID 2; START; cross.png; 9; back.png; b.png; 3; END",
    "an answer recorded apart": "TRIALID 1; START; a.png; 1; 2; END; START; 9; END; "
    "TRIALID 2; START; b.png; 3; END",
    "results without ids": "START; 1; 2; !V TRIAL_VAR pic a.png; TRIAL_RESULT 0; "
    "3; !V TRIAL_VAR pic b.png; TRIAL_RESULT 0; 9; END",
    "each named after its viewing": "START; SYNCTIME; 1; 2; !V CLEAR 0; a.png; 9; "
    "SYNCTIME; 3; b.png; END",
    "shown again": "TRIALID 1; START; a.png; 1; 2; b.png; 3; a.png; 9; END",
    "variables": "START; TRIALID 1; 1; 2; !V TRIAL_VAR pic a.png; TRIAL_RESULT 0; "
    "TRIALID 2; 3; END; TRIAL_RESULT 0; !V TRIAL_VAR pic b.png",
    "screenshots": "TRIALID 1; START; SYNCTIME; !V IMGLOAD FILL runtime/images/7.png; 1; 2; END; "
    "!V TRIAL_VAR pic a.png; TRIALID 2; START; b.png; 3; END",
}


@pytest.mark.parametrize("name", TWO_TRIALS)
def test_each_fixation_goes_to_its_image_or_is_counted(imported, name):
    script = TWO_TRIALS[name]
    assert imported(asc(script)) == along(a=[1, 2], b=[3])
    assert sum(imported.counts[cause] for cause in LEFT_OUT) == script.count("; 9")


@settings(max_examples=25)
@given(st.data())
def test_any_structure_of_trials_gives_the_same_gaze(imported, data):
    one_recording, start_first, has_results = (data.draw(st.booleans()) for _ in range(3))
    steps, expected, stray = [], {}, 0
    for number, image in enumerate(data.draw(st.lists(st.sampled_from("abc"), min_size=1))):
        places = data.draw(st.lists(st.integers(10, 99), min_size=1, max_size=3))
        before, after = data.draw(st.integers(0, 2)), data.draw(st.integers(0, 2))
        opening = [f"TRIALID {number}", *([] if one_recording else ["START"])]
        steps += [*(opening[::-1] if start_first else opening), *["9"] * before]
        steps += ["SYNCTIME", f"{image}.png", *map(str, places), "!V CLEAR 0 0 0", *["9"] * after]
        steps += ["TRIAL_RESULT 0"] * has_results + ["END"] * (not one_recording)
        stray += before + after + (len(places) if image in expected else 0)
        expected.setdefault(image, places)
    shutil.rmtree("study", ignore_errors=True)
    script = ["START", *steps, "END"] if one_recording else steps
    assert imported(asc(";".join(script))) == along(**expected)
    assert sum(imported.counts[cause] for cause in LEFT_OUT) == stray


@pytest.mark.parametrize(
    ("script", "offered", "answer", "kept"),
    [
        ("a.png; 1; 2; Antwort; 3", "--offset 'Antwort'", {"offset": "Antwort"}, [1, 2]),
        ("a.png; 1; Bild_an 7; 2; 3", "--onset 'Bild_an'", {"onset": "Bild_an"}, [2, 3]),
        ("a.png; 1; beep; 2", "--ignore 'beep'", {"ignore": "beep"}, [1, 2]),
        ("SYNCTIME; 1; a.png; 2", "--onset 'SYNCTIME'", {"onset": "SYNCTIME"}, [1, 2]),
        ("SYNCTIME; 1; a.png; 2", "--onset IMGLOAD", {"onset": "IMGLOAD"}, [2]),
        ("1; 2; 3; a.png; 4", "--onset 'START'", {"onset": "START"}, [1, 2, 3, 4]),
        (
            "1; !V TRIAL_VAR seen a.png; !V TRIAL_VAR foil b.png",
            "--column image=seen",
            {"columns": {"image": "seen"}},
            [1],
        ),
    ],
)
def test_a_doubt_stops_the_import_and_its_option_answers_it(
    imported, script, offered, answer, kept
):
    file = asc(f"TRIALID 1; START; {script}; END")
    with pytest.raises(UserError, match=offered):
        imported(file)
    assert imported(file, **answer) == along(a=kept)


@pytest.mark.parametrize(
    ("load", "options", "point"),
    [
        ("CENTER a.png 200 200 400 400", {}, (50, 50)),
        ("FILL a.png", {}, (50, 50)),
        ("CENTER a.png 180 190", {}, (70, 60)),
        ("TOP_LEFT a.png 100 180 200 100", {}, (50, 20)),
        ("TOP_LEFT a.png 100 180 200 100", {"stimuli": None}, (100, 20)),
        ("TOP_LEFT a.png 190 190 50 50", {"shown": (200, 200)}, (5, 5)),
    ],
)
def test_the_stated_size_and_place_are_used(imported, load, options, point):
    file = asc(f"TRIALID 1; START; !V IMGLOAD {load}; 50; END")
    assert imported(file, **options) == {"a.png": [point]}
    assert ("the file says 50x50" in imported.text) == ("shown" in options)


def test_joined_files_and_a_screen_counted_from_its_centre(imported):
    first = asc("TRIALID 1; START; a.png; 1; END")["r.asc"]
    second = "MSG 1 GAZE_COORDS -200 -200 199 199\nMSG 2 !V IMGLOAD CENTER b.png 200 200"
    second = "START 1 L\n" + second + "\nEFIX L 100 400 300 -47 -47 1\nEND 900"
    assert imported({"r.asc": f"{first}\n{second}"}) == along(a=[1], b=[3])


def test_with_no_fixation_left_the_cause_is_named(imported):
    with pytest.raises(UserError, match="2 made while no image was on the screen"):
        imported(asc("START; TRIALID 1; a.png; TRIAL_RESULT 0; 1; 2; END"))
    with pytest.raises(UserError, match=r"no message that begins 'shown'.*pic_on"):
        imported(asc("START; pic_on; a.png; 1; END"), onset="shown")
    with pytest.raises(UserError, match="at one time and place"):
        imported(asc("START; a.png; b.png; 1; END"))
