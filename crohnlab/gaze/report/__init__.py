"""The gaze analysis as sentences, tables and pictures."""
