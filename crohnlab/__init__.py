"""Train and check capsule-endoscopy models for Crohn's disease. Research software only."""

__version__ = "0.4.0"
