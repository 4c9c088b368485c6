"""Which source each of the project's modules was made from. heldout holds that to the commit."""

import codecs
import hashlib
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

EXTENSION = "extension"  # in place of a digest


def source_digest(source: bytes) -> str:
    """The same for a file's bytes and for its text, since an import hook may compile either."""
    return hashlib.sha256(b"\n".join(source.removeprefix(codecs.BOM_UTF8).splitlines())).hexdigest()


class LoadedModules:
    def __init__(self, product: list[str]) -> None:
        """From here on the packages in `product` are compiled from source, whatever bytecode lies beside it."""
        self._product = set(product)
        self._compiled: set[str] = set()
        self._told: set[tuple[str, str]] = set()
        self._count = 0
        sys.addaudithook(self._on_event)
        sys.dont_write_bytecode = True
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if name.partition(".")[0] in self._product:
                return loader.source_to_code(loader.get_data(loader.path), loader.path)
            return usual(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "compile" and isinstance(arguments[0], bytes):
            self._compiled.add(source_digest(arguments[0]))

    def news(self) -> list[tuple[str, str]]:
        """Each module not yet told of, with the digest of its file. That is empty unless the file was compiled here."""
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
        return digest if digest in self._compiled else ""
