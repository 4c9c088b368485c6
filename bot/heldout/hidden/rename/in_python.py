"""A rename in a file of pytest cases, or in one of its helpers."""

import re
from collections.abc import Sequence

import libcst as cst
from libcst.codemod import CodemodContext
from libcst.codemod.visitors import AddImportsVisitor, RemoveImportsVisitor
from libcst.helpers import get_full_name_for_node
from libcst.metadata import QualifiedNameProvider, QualifiedNameSource

from heldout.hidden.rename.names import Rename


def renamed_python(content: bytes, rename: Rename) -> bytes:
    context, module = CodemodContext(), cst.parse_module(content)
    taken = any(node.value == rename.new.last for node in _names(module))
    module = cst.MetadataWrapper(module).visit(_Renamer(rename, context, keeps_local_name=taken))
    for imports in (AddImportsVisitor, RemoveImportsVisitor):
        module = imports(context).transform_module(module)
    return module.bytes


def renamed_reference(content: bytes, rename: Rename) -> bytes:
    """Give an oracle's reference class the method's new name. Its imports stay, since it runs on the base."""
    old, new = (name.last.encode() for name in (rename.old, rename.new))
    return re.sub(rb"(\bself\.|[ \t](?:async )?def )%s\b" % old, rb"\g<1>" + new, content)


def _names(node: cst.CSTNode) -> list[cst.Name]:
    return [node] if isinstance(node, cst.Name) else [name for child in node.children for name in _names(child)]


def _dotted(path: str) -> cst.Name | cst.Attribute:
    owner, _, last = path.rpartition(".")
    return cst.Attribute(_dotted(owner), cst.Name(last)) if owner else cst.Name(last)


class _Renamer(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (QualifiedNameProvider,)

    def __init__(self, rename: Rename, context: CodemodContext, *, keeps_local_name: bool) -> None:
        super().__init__()
        self._rename, self._context = rename, context
        self._keeps_local_name = keeps_local_name  # the file has another use for the new name, so it imports `as`
        self._imported_by_name = False

    def visit_Import(self, node: cst.Import) -> bool:
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_Import(self, original_node: cst.Import, updated_node: cst.Import) -> cst.Import:
        def renamed(alias: cst.ImportAlias) -> cst.ImportAlias:
            moved = self._rename.moved(alias.evaluated_name)
            return alias.with_changes(name=_dotted(moved)) if moved else alias

        return updated_node.with_changes(names=list(map(renamed, updated_node.names)))

    def leave_ImportFrom(
        self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom
    ) -> cst.BaseSmallStatement | cst.FlattenSentinel[cst.BaseSmallStatement]:
        old, new = self._rename.old, self._rename.new
        module = get_full_name_for_node(updated_node.module) if updated_node.module else None
        if updated_node.relative or not module:
            return updated_node
        if moved := self._rename.moved(module):
            return updated_node.with_changes(module=_dotted(moved))
        if module != old.owner or not isinstance(updated_node.names, Sequence):
            return updated_node
        moving = [self._alias(alias) for alias in updated_node.names if alias.evaluated_name == old.last]
        others = [alias for alias in updated_node.names if alias.evaluated_name != old.last]
        if new.owner == module:
            names = [self._alias(alias) if alias not in others else alias for alias in updated_node.names]
            return updated_node.with_changes(names=names)
        if not moving:
            return updated_node
        staying = [cst.ImportFrom(_dotted(module), _plain(others))] if others else []
        moved_import = cst.ImportFrom(_dotted(new.owner), _plain(moving)) if new.owner else cst.Import(_plain(moving))
        return cst.FlattenSentinel([*staying, moved_import])

    def _alias(self, alias: cst.ImportAlias) -> cst.ImportAlias:
        old, new = self._rename.old.last, self._rename.new.last
        self._imported_by_name |= alias.asname is None
        asname = alias.asname or (cst.AsName(cst.Name(old)) if self._keeps_local_name and old != new else None)
        return alias.with_changes(name=cst.Name(new), asname=asname)

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        old, new = self._rename.old, self._rename.new
        if original_node.value != old.last or old.dotted not in self._imported_as(original_node):
            return updated_node
        if not old.owner:  # `import post`
            return _dotted(new.dotted)
        return cst.Name(new.last) if self._imported_by_name and not self._keeps_local_name else updated_node

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.BaseExpression:
        old, new = self._rename.old, self._rename.new
        if original_node.attr.value != old.last:
            return updated_node
        # Any object may be of the class. Only what is plainly a part of another import is not.
        paths = self._imported_as(original_node)
        of_an_object = self._rename.is_of_attribute and not (paths and _is_plain_path(original_node))
        if not (of_an_object or old.dotted in paths):
            return updated_node
        if old.owner == new.owner:
            return updated_node.with_changes(attr=cst.Name(new.last))
        AddImportsVisitor.add_needed_import(self._context, new.module)
        RemoveImportsVisitor.remove_unused_import(self._context, old.module)
        if "." in old.module:
            RemoveImportsVisitor.remove_unused_import(self._context, *old.module.rsplit(".", 1))
        return _dotted(new.dotted)

    def leave_SimpleString(self, original_node: cst.SimpleString, updated_node: cst.SimpleString) -> cst.SimpleString:
        """Rename a dotted path, such as the target of a patch."""
        path = updated_node.raw_value
        moved = self._rename.moved(path) if "." in path else None
        return updated_node.with_changes(value=updated_node.value.replace(path, moved)) if moved else updated_node

    def _imported_as(self, node: cst.CSTNode) -> set[str]:
        names = self.get_metadata(QualifiedNameProvider, node, set())
        return {name.name for name in names if name.source is QualifiedNameSource.IMPORT}


def _plain(aliases: list[cst.ImportAlias]) -> list[cst.ImportAlias]:
    return [alias.with_changes(comma=cst.MaybeSentinel.DEFAULT) for alias in aliases]


def _is_plain_path(node: cst.BaseExpression) -> bool:
    return _is_plain_path(node.value) if isinstance(node, cst.Attribute) else isinstance(node, cst.Name)
