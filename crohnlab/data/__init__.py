"""Data sets, labels, groups, folds and leakage checks."""
