"""Compare search and learning methods on Tangled, against each other and against perfect play.

The names in `__all__` are the public API, and are listed in `__init__.pyi`. Each is imported when it is first used, so
that this module loads at once.
"""

import lazy_loader

from tangled_search.core.sources import watch_imports
from tangled_search.core.version import VERSION

watch_imports()

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
