"""From eye trackers' files to a gaze study: `gaze import`."""
