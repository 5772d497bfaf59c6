"""Readers of eye trackers' files."""
