"""nblab: a neural-network lab inside Jupyter.

The public names are listed in `__init__.pyi`; each is imported when it is first used.
"""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        return _load(name)
    import difflib

    names = {each.lower(): each for each in __all__}
    close = difflib.get_close_matches(name.lower(), names, 1, 0.75)
    advice = f" Did you mean {names[close[0]]}?" if close else ""
    raise AttributeError(f"nblab has nothing called {name!r}.{advice}")
