"""TRANSITIONAL."""

__all__: list[str] = []
