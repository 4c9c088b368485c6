"""Which source each of the project's modules was made from. heldout holds that to the commit."""

import ast
import codecs
import hashlib
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

EXTENSION = "extension"  # in place of a digest


def source_digest(source: bytes) -> str:
    """A hash of source that is the same for a file's bytes and for its text: an import hook may compile either."""
    return hashlib.sha256(b"\n".join(source.removeprefix(codecs.BOM_UTF8).splitlines())).hexdigest()


class LoadedModules:
    def __init__(self, product: list[str]) -> None:
        """Have the packages in `product` compiled from source from here on, whatever bytecode lies beside it."""
        self._product = set(product)
        self._read: set[str] = set()
        self._told: set[tuple[str, str]] = set()
        self._count = 0
        sys.dont_write_bytecode = True
        get_code, get_data, parse = SourceFileLoader.get_code, SourceFileLoader.get_data, ast.parse

        def code_from_source(loader: SourceFileLoader, name: str) -> CodeType | None:
            if name.partition(".")[0] in self._product:
                return loader.source_to_code(loader.get_data(loader.path), loader.path)
            return get_code(loader, name)

        # An import hook gets its source from Python's loader, or parses it itself as pytest's does. An audit hook
        # would see every compilation, but slows some suites by two thirds.
        def noting_data(loader: SourceFileLoader, path: str) -> bytes:
            data = get_data(loader, path)
            if str(path).endswith(".py"):
                self._read.add(source_digest(data))
            return data

        def noting_parse(source: Any, *arguments: Any, **options: Any) -> Any:
            if isinstance(source, (str, bytes)):
                self._read.add(source_digest(source.encode(errors="replace") if isinstance(source, str) else source))
            return parse(source, *arguments, **options)

        SourceFileLoader.get_code = code_from_source  # type: ignore[method-assign,assignment]
        SourceFileLoader.get_data = noting_data  # type: ignore[method-assign,assignment]
        ast.parse = noting_parse

    def news(self) -> list[tuple[str, str]]:
        """Each module not yet told of, with the digest of its file. That is empty if no importer read the file."""
        if len(sys.modules) == self._count:
            return []
        self._count = len(sys.modules)
        found = set()
        for key, module in sys.modules.copy().items():
            if str(key).partition(".")[0] in self._product and issubclass(type(module), ModuleType):
                # By its own name, which an alias does not change. Asking a lazy module for it would load the module.
                own = object.__getattribute__(module, "__dict__")
                spec, is_lazy = own.get("__spec__"), type(module).__name__ == "_LazyModule"
                origin = own.get("__file__") or getattr(spec, "origin", None) or ""
                if spec is not None and not is_lazy:
                    found.add((str(spec.name), str(origin)))
        found -= self._told
        self._told |= found
        return [(name, self._digest(origin)) for name, origin in sorted(found)]

    def _digest(self, origin: str) -> str:
        if origin.endswith(".so"):
            return EXTENSION
        try:
            with open(origin, "rb") as file:
                digest = source_digest(file.read())
        except (OSError, ValueError):
            return ""
        return digest if digest in self._read else ""
