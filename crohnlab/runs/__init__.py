"""A run folder, and its predictions, metrics, comparisons and report.

Example:
    >>> from crohnlab.runs import Run, compare, pool_folds, summarise
    >>> quick, best = pool_folds(Run("runs/quick")), pool_folds(Run("runs/best"))
    >>> summarise(quick).binary["auroc"].low, compare([best], [quick]).binary["auroc"].p
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
