"""A run folder, and its predictions, metrics, comparisons and report."""
