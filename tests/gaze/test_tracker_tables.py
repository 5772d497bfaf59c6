import pandas as pd
import pytest

from crohnlab import api
from crohnlab.errors import UserError

AS_SHOWN = {"screen": (100, 100), "keep_first": True}


def table(header, *rows, name="t.csv"):
    return {name: "\n".join([header, *rows])}


def pro_lab(*showings, place="100,100,0,0"):
    """Each fixation follows a saccade, and is repeated on three rows."""
    header = (
        "Participant name,Recording name,Event,Presented Media name,Presented Media width,"
        "Presented Media height,Presented Media position X (DACSpx),"
        "Presented Media position Y (DACSpx),Eye movement type,Gaze event duration,"
        "Eye movement type index,Fixation point X,Fixation point Y"
    )
    rows = []
    for image, places in showings:
        rows.append(f"R1,Rec,ImageStimulusStart,{image},{place},Saccade,20,0,,")
        for at in places:
            rows.append(f"R1,Rec,,{image},{place},Saccade,20,{len(rows)},,")
            rows += [f"R1,Rec,,{image},{place},Fixation,150,{len(rows)},{at},{at}"] * 3
    return table(header, *rows)


def gazepoint(name, rows_per_fixation, images="ab"):
    rows = [
        f"{image}.png,{at / 100},{at / 100},{index / 4},{0.2 * row / rows_per_fixation},{index},1"
        for image in images
        for index, at in ((1, 10), (2, 20))
        for row in range(1, rows_per_fixation + 1)
    ]
    return table("MEDIA_NAME,FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV", *rows, name=name)


FIRST = {"a.png": [(10, 10), (20, 20)]}
TIMED = "image,time_ms,duration_ms,x,y"
REPEATS = {
    "tobii": pro_lab(("a.png", [10, 20]), ("x.png", [50]), ("a.png", [80, 90])),
    "tobii, at once": pro_lab(("a.png", [10, 20]), ("a.png", [80, 90])),
    "gazepoint, at once": gazepoint("t.csv", 3, "aa"),
    "no times": table("image,x,y", "a,10,10", "a,20,20", "x,5,5", "a,80,80", "a,90,90"),
    "the clock starts again": table(
        TIMED, "a,0,200,10,10", "a,300,200,20,20", "a,5,200,80,80", "a,320,200,90,90"
    ),
    "sorted by image": table(
        TIMED,
        *("a,0,200,10,10", "a,300,200,20,20", "a,2000,200,80,80", "a,2300,200,90,90"),
        "x,1000,200,5,5",
    ),
    "trials sorted as text": table(
        "trial,image,x,y", "10,a,80,80", "10,a,90,90", "9,a,10,10", "9,a,20,20"
    ),
}


@pytest.mark.parametrize("name", REPEATS)
def test_only_the_first_showing_counts_unless_all_are_asked_for(imported, name):
    assert imported(REPEATS[name], **AS_SHOWN) == FIRST
    assert (imported.counts["repeated_trials"], imported.counts["in_repeats"]) == (1, 2)
    assert len(imported(REPEATS[name], **AS_SHOWN, keep_repeats=True)["a.png"]) == 4


def test_the_order_of_timed_rows_does_not_matter(imported):
    rows = ["a,600,200,30,30", "b,300,200,6,6", "a,300,200,20,20", "b,0,200,5,5", "a,0,200,10,10"]
    expected = {"a.png": [(20, 20), (30, 30)], "b.png": [(6, 6)]}
    assert imported(table(TIMED, *rows), screen=(100, 100)) == expected


def test_the_stated_size_and_place_are_used(imported):
    shown = [("a.png", [240, 160])]
    assert imported(pro_lab(*shown, place="400,400,0,0")) == {"a.png": [(60, 60), (40, 40)]}
    assert imported(pro_lab(*shown, place="200,100,100,150")) == {"a.png": [(70, 90), (30, 10)]}
    assert pd.read_csv("study/images.csv")["width"].tolist() == [100]
    other_units = pro_lab(*shown)["t.csv"].replace("(DACSpx)", "(new px)")
    with pytest.raises(UserError, match="shown_left=Presented Media position X"):
        imported({"t.csv": other_units})


@pytest.mark.parametrize("columns", ["Timestamp,FixationIndex", "Timestamp,Other", "One,Other"])
def test_a_fixation_on_each_of_its_samples_rows_counts_once(imported, columns):
    rows = [
        f"{200 * index + 20 * row},{index},a.png,{at},{at},200"
        for index, at in enumerate((50, 10, 20))
        for row in range(10)
    ]
    names = {"x": "MappedFixationPointX", "y": "MappedFixationPointY", "duration_ms": "Length"}
    file = table(f"{columns},image,{','.join(names.values())}", *rows)
    names |= {"time_ms": "Timestamp"} if "Timestamp" in columns else {}
    assert imported(file, columns=names) == FIRST
    assert imported.counts["repeated_rows"] == 27


def test_tobii_studios_real_export(imported, reference):
    file = {"studio.tsv": (reference / "trackers/tobii_studio.tsv").read_text()}
    options = {"stimuli": None, "screen": (1280, 1024)}
    assert imported(file, **options) == {"Augenblicke.jpg": [(561, 532), (628, 523), (714, 517)]}
    assert pd.read_csv("study/images.csv")[["width", "height"]].to_numpy().tolist() == [
        [1200, 1024]
    ]
    raw = {"x": "GazePointX", "y": "GazePointY", "time_ms": "Timestamp"}
    last = imported(file, **options, columns=raw)["Augenblicke.jpg"][-1]
    assert last == pytest.approx((714, 517), abs=40)  # two degrees


@pytest.mark.parametrize(
    ("coordinates", "points"),
    [("screen-fractions", [(50, 50), (90, 10)]), ("image-fractions", [(50, 50), (60, 40)])],
)
@pytest.mark.parametrize("as_samples", [False, True])
def test_fractions_are_not_taken_for_pixels(imported, coordinates, points, as_samples):
    file = table("image,x,y", "a,0.5,0.5", "a,0.6,0.4")
    if as_samples:
        rows = [f"a,{20 * n},{'0.5,0.5' if n < 10 else '0.6,0.4'}" for n in range(20)]
        file = table("image,time_ms,x,y", *rows)
    with pytest.raises(UserError, match=f"--coordinates {coordinates}"):
        imported(file)
    options = {"coordinates": coordinates, "keep_first": True, "pixels_per_degree": 5}
    assert imported(file, **options) == {"a.png": points}


BY_PERSON = [f"{who},{image},{at},{at}" for who in "pq" for image in "ab" for at in (10, 20)]
DOUBTS = {
    "observer=Leser": (table("Leser,image,x,y", *BY_PERSON), {"observer": "Leser"}, 8),
    "observer=Wer": (
        table("Wer,image,x,y", *sorted(BY_PERSON, key=lambda row: row[2])),
        {"observer": "Wer"},
        8,
    ),
    "observer=Subject no": (
        table("Subject no,image,x,y", "1,a,9,9", "2,b,9,9"),
        {"observer": "Subject no"},
        2,
    ),
    "time_ms=Clock": (
        table("Clock,image,x,y", *(f"{20 * n},a,{50 + n % 2},50" for n in range(10))),
        {"time_ms": "Clock"},
        1,
    ),
    "movement=Kind": (
        table("Kind,image,x,y", "Fixation,a,9,9", "Saccade,a,20,20", "Fixation,a,30,30"),
        {"movement": "Kind"},
        2,
    ),
    "duration_ms=NAME": (
        table("time_ms,Length,image,x,y", "0,200,a,9,9", "300,250,a,20,20"),
        {"duration_ms": "Length"},
        2,
    ),
    "eye=NAME": (
        table(f"Side,{TIMED}", "L,a,0,200,9,9", "R,a,2,190,11,9", "L,a,300,200,40,9"),
        {"eye": "Side"},
        2,
    ),
}


@pytest.mark.parametrize("offered", DOUBTS)
def test_a_doubt_stops_the_import_and_its_option_answers_it(imported, offered):
    file, columns, fixations = DOUBTS[offered]
    with pytest.raises(UserError, match=offered):
        imported(file, **AS_SHOWN)
    assert sum(map(len, imported(file, **AS_SHOWN, columns=columns).values())) == fixations


def test_a_column_can_be_ruled_out_and_is_still_named(imported):
    file = table("Box width,Pupil,image,x,y", "30,3,a,10,10", "30,4,a,20,20")
    with pytest.raises(UserError, match="--ignore 'Box width'"):
        imported(file, **AS_SHOWN)
    assert imported(file, **AS_SHOWN, ignore="box width") == FIRST
    assert "Columns that were not read: Box width, Pupil." in imported.text
    assert imported.result["not_shown"] == ["b.png", "c.png"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([",,9"], "names no image in any row"),
        (["a,1,9", ",2,9", ",3,9", "b,4,9", ",5,9"], "on one row only"),
        ([f"{image},{n + 1},9" for n, image in enumerate("ababab")], "scattered"),
        (["one/a.png,5,5", "two/a.png,6,6"], "would all be the stimulus a.png"),
    ],
)
def test_rows_that_cannot_be_assigned_are_refused(imported, rows, expected):
    with pytest.raises(UserError, match=expected):
        imported(table("image,x,y", *rows), **AS_SHOWN)


def test_a_named_column_takes_the_place_of_its_namesake_and_must_exist(imported):
    file = table("image,x,y,Corrected X", "a,1,10,10", "a,2,20,20")
    assert imported(file, **AS_SHOWN, columns={"x": "corrected x"}) == FIRST
    assert imported.result["unread_columns"] == ["x"]
    with pytest.raises(UserError, match="no column named Corected X"):
        imported(file, **AS_SHOWN, columns={"x": "Corected X"})


@pytest.mark.parametrize(
    "places", [[*range(1, 99)], [10, 11, 10, 12, 11, 10, 80, 81, 80, 82, 81, 80]], ids=len
)
def test_rows_that_may_be_untimed_samples_need_the_users_word(imported, places):
    file = table("image,x,y", *(f"a,{x},9" for x in places))
    with pytest.raises(UserError, match=r"look like raw samples.*--rows-are-fixations"):
        imported(file, **AS_SHOWN)
    assert len(imported(file, **AS_SHOWN, rows_are_fixations=True)["a.png"]) == len(places)


def test_a_dozen_untimed_fixations_need_no_word(imported):
    rows = (f"a,{1 + 37 * n % 90},{1 + 53 * n % 90}" for n in range(12))
    assert len(imported(table("image,x,y", *rows), **AS_SHOWN)["a.png"]) == 12


def test_one_observer_whose_gaze_misses_the_images_stops_the_import(imported):
    rows = [f"{name},a,{at},{at + ord(name) - 112}" for name in "pqrst" for at in range(10, 90, 10)]
    rows += [f"u,a,{at},{at}" for at in (20, 60, 120, 150, 180)]
    file = table("observer,image,x,y", *rows)
    with pytest.raises(UserError, match=r"outside their image \(u, 3 of 5\).*--allow-outside"):
        imported(file, **AS_SHOWN)
    imported(file, **AS_SHOWN, allow_outside=True)
    assert imported.points("observer")["u"] == [(20, 20), (60, 60)]


@pytest.mark.parametrize(
    ("coordinates", "rows"),
    [
        ("screen-percent", ["10,20", "25,75", "90,10", "50,50"]),
        ("centre-pixels", ["-400,300", "-250,-250", "400,400", "-10,30"]),
    ],
)
def test_percentages_and_pixels_from_the_centre_are_asked_about(imported, coordinates, rows):
    file = table("image,x,y", *(f"a,{row}" for row in rows))
    options = {"screen": (1000, 1000), "placement": "fit", "keep_first": True}
    with pytest.raises(UserError, match=coordinates):
        imported(file, **options)
    points = imported(file, **options, coordinates=coordinates)["a.png"]
    assert points[:3] == [(10, 20), (25, 75), (90, 10)]


def test_gazepoints_two_files_are_one_observer(imported):
    files = gazepoint("User 1_all_gaze.csv", 4, "abc") | gazepoint("User 1_fixations.csv", 1)
    assert imported(files, **AS_SHOWN) == dict.fromkeys(("a.png", "b.png", "c.png"), FIRST["a.png"])
    assert [row["observer"] for row in imported.result["observers"]] == ["User 1"]
    assert imported.counts["repeated_trials"] == 0
    assert "User 1_all_gaze.csv: Exports of the same recordings" in imported.text
    with pytest.raises(UserError, match="exports of one recording"):
        imported(gazepoint("samples.csv", 4) | gazepoint("events.csv", 1), **AS_SHOWN)


@pytest.mark.parametrize(
    ("names", "pattern", "observers"),
    [
        (["p1_block1.csv", "p1_block2.csv"], "{observer}_block*", ["p1"]),
        (["p1-am.csv", "p1-pm.csv"], "{observer}-*", ["p1"]),
        (["p1/gaze.csv", "p2/gaze.csv"], "{observer}/*", ["p1", "p2"]),
    ],
)
def test_files_are_not_assumed_to_be_one_person_each(imported, names, pattern, observers):
    files = {name: f"image,x,y\n{image},9,9" for name, image in zip(names, "ab", strict=True)}
    with pytest.raises(UserError) as refusal:
        imported(files, **AS_SHOWN)
    assert f"--observer-from '{pattern}'" in str(refusal.value)
    imported(files, **AS_SHOWN, observer_from=pattern)
    assert list(imported.points("observer")) == observers


def test_a_data_frame_is_a_table_too(imported):
    gaze = pd.DataFrame({"subject": "s", "image": "a.png", "x": [10, 20], "y": [10, 20]})
    api.gaze_import(gaze, "study", stimuli="stimuli", pixels_per_degree=20, **AS_SHOWN)
    assert imported.points("observer") == {"s": FIRST["a.png"]}


@pytest.mark.parametrize(
    ("column", "values", "field", "kept"),
    [
        ("Side", "LR", "eye", 3),
        ("ID", "12", "observer", 6),
        ("Type", ["Fix", "Sac"], "movement", 3),
    ],
)
def test_a_column_whose_values_take_turns_is_asked_about(imported, column, values, field, kept):
    rows = (f"a,{10 + 15 * n},{90 - 15 * n},{200 + n},{values[n % 2]}" for n in range(6))
    file = table(f"image,x,y,duration_ms,{column}", *rows)
    with pytest.raises(UserError, match=f"--column '{field}={column}'"):
        imported(file, **AS_SHOWN)
    assert len(imported(file, **AS_SHOWN, columns={field: column})["a.png"]) == kept


def test_samples_of_two_eyes_in_turn_are_asked_about(imported):
    rows = (f"a,{20 + 50 * (n % 2)},20,{10 * (n // 2)},{'LR'[n % 2]}" for n in range(40))
    file = table("image,x,y,time_ms,Side", *rows)
    with pytest.raises(UserError, match="--column 'eye=Side'"):
        imported(file, **AS_SHOWN)
    assert imported(file, **AS_SHOWN, columns={"eye": "Side"}) == {"a.png": [(20, 20)]}


def test_untimed_samples_that_each_carry_their_fixations_duration_are_asked_about(imported):
    rows = [
        f"a,{x + n % 2},20,{duration}" for x, duration in ((10, 200), (80, 150)) for n in range(8)
    ]
    with pytest.raises(UserError, match="look like raw samples"):
        imported(table("image,x,y,duration_ms", *rows), **AS_SHOWN)
