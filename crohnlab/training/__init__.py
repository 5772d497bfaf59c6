"""The data module, tasks and callbacks, which work with any Trainer, and `fit`'s loop."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
