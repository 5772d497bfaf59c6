"""Complexity measures of a trained network (Rosa 2023, after Jiang and Dziugaite et al.)."""
