"""Gazepoint's exports: a row for each fixation, or for each sample of a growing fixation."""

from crohnlab.gaze.trackers.tables import Layout

read = Layout(
    {
        "image": ("MEDIA_NAME",),
        "x": ("FPOGX",),
        "y": ("FPOGY",),
        "time_s": ("FPOGS",),
        "duration_s": ("FPOGD",),
        "fixation_index": ("FPOGID",),
        "valid": ("FPOGV",),
    },
    required=("image", "x", "y", "duration_s", "fixation_index"),
    coordinates="screen-fractions",
    times_from_onset=True,
).read
