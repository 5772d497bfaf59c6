"""Readers' answers: reading them, their agreement, and the label versions they give."""
