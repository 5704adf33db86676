"""Hashes of source code as it was imported, which key whatever is cached from running it.

A file may be edited between its import and the first use of its code. If the file were read at first use, the old code
would get the new code's hash. So the sources of this package and of users' own modules are read as they are imported.
A file's date cannot stand in for this: a notebook may import a module long after it starts, and must give that module
the hash that any other process would.
"""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

PACKAGE = "tangled_search"
PACKAGE_FOLDER = Path(__file__).parents[1]

LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_sources: dict[str, bytes] = {}  # By file name.


class _Reader:
    """An import hook that only reads each module's source, and leaves the import to the usual finders."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        if path is None or not all(is_library(name, folder) for folder in path):
            spec = PathFinder.find_spec(name, path)
            _keep_source(name, spec and spec.origin)


def watch_imports() -> None:
    for name, module in list(sys.modules.items()):
        _keep_source(name, getattr(module, "__dict__", {}).get("__file__"))
    sys.meta_path.insert(0, _Reader())


def is_current(defined: Any) -> bool:
    """Whether a class or function comes from its module's file, and not from a call, a notebook or before a reload."""
    found: Any = sys.modules.get(defined.__module__)
    for name in defined.__qualname__.split("."):
        found = getattr(found, name, None)
    return defined in (found, getattr(found, "__wrapped__", None)) and file_of(defined.__module__) is not None


def modules_digest(roots: Iterable[str], *, with_package: bool = True, code_only: bool = False) -> str:
    """A hash of the modules `roots` and of all that they import, apart from other installed packages.

    With `code_only`, comments, docstrings and layout do not count.
    """
    digests = {
        module: _code_hash(source) if code_only else hashlib.sha256(source).hexdigest()
        for module, source in _imported_sources(roots, with_package=with_package).items()
    }
    return hashlib.sha256(str(sorted(digests.items())).encode()).hexdigest()[:32]


def _imported_sources(roots: Iterable[str], *, with_package: bool = True) -> dict[str, bytes]:
    waiting = list(roots)
    packages = {root.partition(".")[0] for root in waiting}
    sources: dict[str, bytes] = {}
    while waiting:
        module = waiting.pop()
        package, file = module.partition(".")[0], file_of(module)
        if module in sources or file is None or (package == PACKAGE and not with_package):
            continue
        if package in packages or not is_library(module, file):
            parent = module if Path(file).stem == "__init__" else module.rpartition(".")[0]
            sources[module] = _source(file)
            # This package imports inside functions only what its kernels never call.
            waiting += _imports(sources[module], parent, nested=package != PACKAGE)
    return sources


def package_digest(patterns: Iterable[str], roots: Iterable[str]) -> str:
    """A hash of the package's files that match `patterns`, and of the modules `roots` with all that they import.

    Comments, docstrings and layout do not count.
    """
    files = (str(file) for pattern in patterns for file in PACKAGE_FOLDER.glob(pattern))
    sources = {*map(_source, files), *_imported_sources(roots).values()}
    return hashlib.sha256(str(sorted(map(_code_hash, sources))).encode()).hexdigest()[:32]


def is_library(module: str, path: str) -> bool:
    return module.partition(".")[0] != PACKAGE and path.startswith(LIBRARY_FOLDERS)


def _keep_source(module: str, file: Any) -> None:
    if isinstance(file, str) and file.endswith(".py") and not is_library(module, file):
        with suppress(OSError):  # The import itself will report an unreadable file.
            _sources[file] = Path(file).read_bytes()


def file_of(module: str) -> str | None:
    """A module's source file. The module need not be loaded yet, since a function may import it later."""
    file = getattr(sys.modules[module], "__file__", None) if module in sys.modules else _find(module)
    return file if file in _sources or (file and file.endswith(".py") and Path(file).is_file()) else None


def _find(module: str) -> str | None:
    spec, path = None, None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, path)) is None:
            return None
        path = list(spec.submodule_search_locations or ())
    return None if spec is None else spec.origin


def _source(file: str) -> bytes:
    return _sources[file] if file in _sources else Path(file).read_bytes()


@cache
def _code_hash(source: bytes) -> str:
    tree = ast.parse(source)
    waiting: list[Any] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(body := getattr(node, "body", None), list):
            node.body = [each for each in body if not (type(each) is ast.Expr and type(each.value) is ast.Constant)]
            waiting += node.body
    return hashlib.sha256(ast.dump(tree, annotate_fields=False).encode()).hexdigest()


@cache
def _imports(source: bytes, package: str, *, nested: bool) -> list[str]:
    """The names that a module's imports could refer to."""
    imports: list[str] = []
    tree = ast.parse(source)
    for node in ast.walk(tree) if nested else tree.body:
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import that the module itself expects to fail.
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                imports += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return imports
