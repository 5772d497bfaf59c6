"""The three papers' results tables, made from a data set and set beside the published values.

A table is a function from a `Workbench` to its `Table`s, listed in `catalogue.py`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
