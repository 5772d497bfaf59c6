"""Readers of eye trackers' files.

To add a format, write a module here whose `read(source, options)` gives a `Recording`, and add a
line to `registry.TRACKERS`. A format that is a table needs only a `Layout`, as in `gazepoint.py`.
"""
