"""A table of no known tracker, whose columns have the fields' names or are named by the user."""

from crohnlab.gaze.trackers.table_rows import FIELDS
from crohnlab.gaze.trackers.tables import Layout

read = Layout(
    {**dict.fromkeys(FIELDS, ()), "observer": ("participant", "subject"), "image": ("stimulus",)},
    is_known_format=False,
).read
