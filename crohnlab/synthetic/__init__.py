"""A generated study with known truth."""
