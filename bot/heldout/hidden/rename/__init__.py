"""Preparing the amendment for a module, function, class or method that moves or gets a new name.

It follows imports, targets and tags, and text whose place makes it a name, as in `patch`, `getattr`, `import_module`,
`sys.modules` or `python -m`. Inputs and expected values stay, and it prints the lines that still have the old word.
"""
