"""The ways in which frames, masks and boxes lie on disk."""
