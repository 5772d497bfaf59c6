"""Statistics on plain arrays and tables, with intervals that treat patients as the observations."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
