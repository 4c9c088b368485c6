"""Calls on which a change behaves differently from its base.

Left out, and why:
- The wording of an error, warnings, logging, the last digits of a float, a list that became an iterator: A correct
  rewrite may change those.
- A query that is spelled differently, selects more, or picks its rows by another key: The same.
- What a shallow copy shares with its original; the order of `list(set(...))`: The same.
- One accidental exception in place of another; made-up input that crashes the base: Nobody relies on it.
- The result of a function with an underscore: Private code is compared through its public callers.
- A function, a field or a parameter that only one commit has; what a page gains from an edited template: The diff
  shows that.
- A request to a server in another process, a streamed body, a file that is written: They are not watched.

Compiled code is not followed, and nor are the lines that a child process runs.

When time runs out, and what the report says:
- Before any call was compared: The comparison did not run. The command exits with 3.
- Before a function's calls were tried: The function was not compared.
- Before a difference was repeated: The function seemed to differ, and was not compared.
- After that: The difference, perhaps not shrunk and without its tests.
"""
