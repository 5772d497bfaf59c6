"""Reading and writing: tables, images, and outputs that are safe and private."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
