"""Fits linear models to arrays. `__init__.pyi` lists all that the rest of Riata may use.

Names load on first use, so that a process which only predicts never imports numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
