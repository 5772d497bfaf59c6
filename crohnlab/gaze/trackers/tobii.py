"""Tobii's exports, which repeat a fixation on each of its samples' rows."""

from crohnlab.gaze.trackers.tables import Layout


def _with_units(name: str) -> tuple[str, ...]:
    return (f"{name} [DACS px]", f"{name} (DACSpx)", f"{name} (RCSpx)", f"{name} [px]", name)


read_pro_lab = Layout(
    {
        "observer": ("Participant name",),
        "image": ("Presented Media name", "Presented Stimulus name"),
        "recording": ("Recording name",),
        "x": _with_units("Fixation point X"),
        "y": _with_units("Fixation point Y"),
        "duration_ms": (
            "Eye movement event duration [ms]",
            "Eye movement event duration",
            "Gaze event duration [ms]",
            "Gaze event duration",
        ),
        "movement": ("Eye movement type",),
        "fixation_index": ("Eye movement type index",),
        "shown_width": _with_units("Presented Media width"),
        "shown_height": _with_units("Presented Media height"),
        "shown_left": _with_units("Presented Media position X"),
        "shown_top": _with_units("Presented Media position Y"),
        "screen_width": _with_units("Recording resolution width"),
        "screen_height": _with_units("Recording resolution height"),
        "sensor": (),
        "event": (),
    },
    required=("image", "x", "y", "duration_ms", "movement", "fixation_index"),
    onset_events=("ImageStimulusStart",),
).read

read_studio = Layout(
    {
        "observer": ("ParticipantName",),
        "image": ("StimuliName", "MediaName"),
        "recording": ("RecordingName",),
        "x": ("MappedFixationPointX", "FixationPointX (MCSpx)"),
        "y": ("MappedFixationPointY", "FixationPointY (MCSpx)"),
        "duration_ms": ("FixationDuration", "GazeEventDuration"),
        "movement": ("GazeEventType",),
        "fixation_index": (),
        "shown_width": ("MediaWidth",),
        "shown_height": ("MediaHeight",),
        "shown_left": ("MediaPosX", "MediaPosX (ADCSpx)"),
        "shown_top": ("MediaPosY", "MediaPosY (ADCSpx)"),
        "event": ("StudioEvent",),
    },
    required=("image", "x", "y", "duration_ms", "fixation_index"),
    onset_events=("ImageStart",),
    blank_names=("No media",),
).read
