"""Eye-tracking studies, and how well saliency maps agree with them.

`nss` and `cc` score one map. `score_folders` and `score_runs` score many against a whole study.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
