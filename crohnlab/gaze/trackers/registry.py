"""The trackers' formats, by name. `--help` reads this, so a reader is imported only when used."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crohnlab.files.sheets import TableSource
    from crohnlab.gaze.trackers.recording import ReadOptions, Recording


@dataclass(frozen=True)
class Tracker:
    """A format, and how its files are told from the others.

    Attributes:
        reader: The function that reads a file, as `module:name` within this package.
        suffix: The ending of its files' names, if no other format uses it.
        header_words: Words that its header always has, in lower case without spaces.
        twin_endings: If it exports one recording as several files, how their names end. The
            file with the first ending is preferred.
    """

    reader: str
    suffix: str = ""
    header_words: tuple[str, ...] = ()
    twin_endings: tuple[str, ...] = ()

    def read(self, source: "TableSource", options: "ReadOptions") -> "Recording":
        """The trials in one file."""
        return resolve_name(f"{__package__}.{self.reader}")(source, options)


# The first that fits a file is used, and the last fits any.
TRACKERS = {
    "eyelink": Tracker("eyelink:read", suffix=".asc"),
    "eyetribe": Tracker("eyetribe:read", header_words=("rawx", "timestamp", "state")),
    "dataviewer": Tracker("dataviewer:read", header_words=("currentfixx",)),
    "tobii": Tracker("tobii:read_pro_lab", header_words=("eyemovementtype",)),
    "tobii-studio": Tracker(
        "tobii:read_studio", header_words=("fixationindex", "fixationpointx", "mediaposx")
    ),
    "gazepoint": Tracker(
        "gazepoint:read", header_words=("fpogx",), twin_endings=("_fixations", "_all_gaze")
    ),
    "table": Tracker("any_table:read"),
}
