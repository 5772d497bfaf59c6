"""Tables, figures and pages, which every feature fills with its own results."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
