"""A rename in a file of data cases. The text is edited in place, so its comments and layout stay."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from heldout.hidden.cases.steps import DOTTED
from heldout.hidden.cases.values import ValueLoader
from heldout.hidden.rename.calls import MODULES, Argument, Call, rename_in_command
from heldout.hidden.rename.edits import Edits, Span
from heldout.hidden.rename.names import Rename
from heldout.mutation.generate.source import SourceText
from heldout.worker.scenario import NAME

_START = re.compile(rf"{DOTTED}:{DOTTED}|{NAME}")
_ACCESS = re.compile(r"""\.(\w+)|\[('[^']*'|"[^"]*"|[^\]]*)\]""")
_FILLED_IN = re.compile(r"\{\{|\{([^{}]*)\}")
_TEXT = "tag:yaml.org,2002:str"


def renamed_yaml(content: bytes, rename: Rename) -> bytes:
    """`content` must be a valid file of cases."""
    loader = ValueLoader(content)
    root = loader.get_single_node()
    if root is None:
        return content
    uses = Counter(_nodes(root, loader))
    renamer = _YamlRenamer(Edits(SourceText.decode_as(content, loader.encoding or "utf-8")), rename, loader)
    renamer.read_file(root)
    for node, spellings in renamer.names.items():
        # Through an alias, one piece of text can be both a name and a value.
        if len(spellings) == uses[node] and len(set(spellings)) == 1:
            renamer.edits.replace_within(_span(node), node.value, spellings[0])
    return renamer.edits.applied()


def _span(node: yaml.Node) -> Span:
    return node.start_mark.index, node.end_mark.index


def _pairs(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    """A mapping's entries, less those of a `<<` that it overrides."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return list({(key.tag, _text(key) or key): (key, value) for key, value in pairs}.values())


def _keys(node: yaml.Node) -> dict[str | None, yaml.Node]:
    return {_text(key): value for key, value in _pairs(node)}


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _text(node: yaml.Node | None) -> str | None:
    return node.value if isinstance(node, yaml.ScalarNode) and node.tag == _TEXT else None


def _nodes(root: yaml.Node, loader: ValueLoader) -> Iterator[yaml.Node]:
    """Every node, as often as aliases repeat it. A mapping takes in its `<<` on the way."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, yaml.MappingNode):
            loader.flatten_mapping(node)
        pending += [*_items(node), *(part for pair in _pairs(node) for part in pair)]


@dataclass
class _YamlRenamer:
    edits: Edits
    rename: Rename
    loader: ValueLoader
    # How each use of a text as a name would spell it.
    names: dict[yaml.Node, list[str]] = field(default_factory=lambda: defaultdict(list))
    _modules: dict[str, str | None] = field(default_factory=dict)  # what each `as` so far has imported

    def read_file(self, root: yaml.Node) -> None:
        for step in _items(_keys(root).get("setup")):
            self._step(step)
        of_setup = self._modules
        for case in _items(_keys(root).get("cases")):
            self._modules = dict(of_setup)
            self._case(_keys(case))
            for step in (case, *_items(_keys(case).get("steps"))):
                self._step(step)

    def _case(self, keys: dict[str | None, yaml.Node]) -> None:
        if command := keys.get("command"):
            rename_in_command(self.edits, _span(command), self.rename)
        for method in _items(keys.get("methods")):
            self._attribute(_text(keys["call"]), method)
        if "." in (clock := _text(keys.get("clock")) or ""):  # without a dot it is a parameter
            self.names[keys["clock"]].append(self.rename.moved(clock))

    def _step(self, step: yaml.Node) -> None:
        """A step, or a case of one call."""
        keys, module = _keys(step), None
        for action in ("call", "get", "set", "exit"):
            if target := _text(keys.get(action)):
                renamed, path = self._target(target)
                if action == "call" and path == self.rename.old.module:
                    renamed = target  # no module is called, so this is a function that has its module's name
                self.names[keys[action]].append(renamed)
                if action == "call":
                    module = self._call(path or target, keys).imported
                elif target.startswith("sys:modules["):
                    module = path
        if raised := _text(keys.get("raises")):
            is_bare = raised == self.rename.old.last and self.rename.old.member
            renamed = self.rename.moved(raised) if re.search("[.:]", raised) else raised
            self.names[keys["raises"]].append(self.rename.new.last if is_bare else renamed)
        for key in ("args", "kwargs", "to", "expect"):
            for node in _nodes(keys[key], self.loader) if key in keys else ():
                self._tag(node, is_expected=key == "expect")
        if name := _text(keys.get("as")):
            self._modules[name] = module

    def _call(self, function: str, keys: dict[str | None, yaml.Node]) -> Call[yaml.Node]:
        keywords = [(self._argument(key), self._argument(value)) for key, value in _pairs(keys.get("kwargs"))]
        call = Call(function, list(map(self._argument, _items(keys.get("args")))), keywords)
        for path in call.paths():
            if path.text:
                self.names[path.node].append(self.rename.moved(path.text))
        for owner, name in call.attributes():
            self._attribute((owner.path or owner.text) if owner else None, name.node)
        if call.runs_a_command:
            for command in (*call.positional[:1], *(value for key, value in keywords if key.text == "args")):
                rename_in_command(self.edits, _span(command.node), self.rename)
        return call

    def _argument(self, node: yaml.Node) -> Argument[yaml.Node]:
        path = self._target(node.value)[1] if node.tag == "!ref" else None
        return Argument(node, _text(node), path, [Argument(key, _text(key)) for key, _ in _pairs(node)])

    def _attribute(self, owner: str | None, name: yaml.Node) -> None:
        if text := _text(name):
            self.names[name].append(self._renamed_attribute(owner, text))

    def _renamed_attribute(self, owner: str | None, name: str) -> str:
        return self.rename.new.last if self.rename.keeps_owner and self.rename.is_old(owner, name) else name

    def _tag(self, node: yaml.Node, *, is_expected: bool) -> None:
        if node.tag == "!ref":
            self.edits.replace_within(_span(node), node.value, self._target(node.value)[0])
        elif node.tag == "!format":
            for found in _FILLED_IN.finditer(self.edits.text, *_span(node)):
                if found[1]:
                    self.edits.replace(found.span(1), self._target(found[1])[0])
        elif node.tag == "!object" or (node.tag.startswith("!") and ":" in node.tag):
            self._typed(node)
            # In an argument the keys are the constructor's parameters.
            for key, _ in _pairs(node) if is_expected else ():
                self._attribute(None if node.tag == "!object" else node.tag[1:], key)

    def _typed(self, node: yaml.Node) -> None:
        """Rename the class in a tag. The text after one is a member of that class, or of the module."""
        kind = node.tag[1:]
        renamed = self.rename.moved(kind) if ":" in kind else kind
        start, end = _span(node)
        after_tag = self.edits.text.find(node.tag, start, end) + len(node.tag)
        if after_tag < start + len(node.tag):  # it is written with escapes
            return
        if isinstance(node, yaml.ScalarNode):
            if kind.endswith(":"):
                module, _, member = self.rename.moved(kind + node.value).partition(":")
                renamed = f"{module}:"
            else:
                member = self._renamed_attribute(kind, node.value)
            self.edits.replace_within((after_tag, end), node.value, member)
        self.edits.replace((after_tag - len(kind), after_tag), renamed)

    def _target(self, text: str) -> tuple[str, str | None]:
        """A target as it reads after the rename, and the dotted path of what it plainly imports."""
        if not (start := _START.match(text)):
            return text, None
        renamed, path = start[0], self._modules.get(start[0])
        if ":" in start[0]:
            renamed, path = self.rename.moved(start[0]), start[0].replace(":", ".")
        rest = start.end()
        while access := _ACCESS.match(text, rest):
            attribute, key, rest = access[1], (access[2] or "").strip("'\""), access.end()
            if attribute:
                renamed += f".{self._renamed_attribute(path, attribute)}"
                path = path and f"{path}.{attribute}"
            else:
                path = key if path == MODULES else None
                renamed += access[0].replace(key, self.rename.moved(key)) if path else access[0]
        return renamed + text[rest:], path
