"""All of Weights & Biases, which only mirrors the run folder."""
