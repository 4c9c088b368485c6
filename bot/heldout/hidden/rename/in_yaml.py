"""A rename in a file of data cases. The text is edited in place, so its comments and layout stay."""

import re

from heldout.hidden.rename.names import Rename

# A step's target, or a reference, that starts from an earlier result.
_FROM_A_RESULT = re.compile(r"""((?:\b(?:call|get|set|exit):|!ref)\s+["']?\w+)((?:\.\w+|\[[^\]]*\])+)(?![\w.]*:\w)""")
_METHODS = re.compile(r"""\bmethods:(\s*\[[^\]]*\]|(\s+-\s+["']?\w+["']?(?=\s|$))+)""")


def renamed_yaml(text: str, rename: Rename) -> str:
    old, new = rename.old, rename.new
    if not old.member:
        module = rf"(?<![\w.]){re.escape(old.module)}"
        as_command = rf"""(-m["']?,?\s+["']?){module}\b"""
        text = re.sub(as_command, rf"\g<1>{new.module}", text)
        return re.sub(rf"{module}(?=(\.\w+)*:[^\W\d])", new.module, text)
    text = re.sub(rf"(?<![\w.]){re.escape(str(old))}\b", str(new), text)
    if rename.is_of_attribute:
        if old.owner in text.replace(":", "."):
            text = _METHODS.sub(lambda found: re.sub(rf"\b{old.last}\b", new.last, found[0]), text)
        return _FROM_A_RESULT.sub(lambda found: found[1] + re.sub(rf"\.{old.last}\b", f".{new.last}", found[2]), text)
    return re.sub(rf"""(\braises:\s+["']?){old.last}\b(?![.:]\w)""", rf"\g<1>{new.last}", text)
