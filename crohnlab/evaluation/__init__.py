"""Saved predictions to metrics and comparisons."""
