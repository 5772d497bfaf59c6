"""The fixation report of EyeLink's Data Viewer."""

from crohnlab.gaze.trackers.tables import Layout

read = Layout(
    {
        "observer": ("RECORDING_SESSION_LABEL",),
        "image": ("image_name", "stimulus", "picture", "imagefile", "page_name"),
        "trial": ("TRIAL_INDEX",),
        "x": ("CURRENT_FIX_X",),
        "y": ("CURRENT_FIX_Y",),
        "time_ms": ("CURRENT_FIX_START",),
        "duration_ms": ("CURRENT_FIX_DURATION",),
        "fixation_index": ("CURRENT_FIX_INDEX",),
        "eye": ("EYE_USED",),
    },
    required=("image", "x", "y", "duration_ms"),
).read
