"""Tests proposed for surviving mutants.

1. Record. The public suite runs once, and its calls become scenarios. A private helper is tested through its public
   callers, unless the suite itself calls it.
2. Generate inputs from those calls and the type hints, reaching a thousand times beyond the numbers seen. More come
   from changing one argument of a call to a literal in the code, another argument, or a neighbour of either.
3. Try each fitting property of the vocabulary, a table. A property stands if it was tested at least 100 times without
   failing, and the inputs ran every statement but those that lead to a `raise`.
4. Keep a property only if a survivor breaks it. Otherwise pin the plainest input on which the survivor differs. If
   there is none, or the code is a method, vary whole scenarios as a comparison does, and pin the smallest on which it
   differs.
5. Verify with the project's pytest, in new processes. A test must fail on each mutant that it claims, and pass on the
   real code five times under different Hypothesis and hash seeds. The fifth run follows the whole suite, to meet any
   state left behind, unless the suite takes over a quarter of `grow.budget`.

`grow.budget` covers all five steps, with reading and copying the project, but not running the mutants beforehand. A
survivor whose search or verification it cuts off gets no test, and that reason.

A refuted property is not proposed again until the function changes. Its counterexample is kept in `scars.json` under
`~/.cache/heldout`, which `--no-cache` ignores.

Left alone, and why:
- A function that does I/O, or depends on the clock, the environment, chance, the hash seed or the order of calls: Its
  arguments do not decide its result.
- Objects of the tests' own classes, mocks of objects or very large values as arguments: The call cannot be made
  again.
- Calls that take over 0.1 s of CPU: They are too slow to explore.
- A mutant that no test runs: There is no call to start from.
- A difference only in an error message, a `repr`, rounding, the order of a mapping or a set, or what a function with
  a result does to its argument: A correct rewrite may change those.
- A difference only where the real code fails by accident, or the mutant never ends: A test should not preserve an
  accident, or hang.
- A difference only on input that breaks one of the suite's habits: The habit may be a precondition.

A habit is something that every recorded call has in common: no negative number, no zero, nothing empty, a sorted
list, no repeated item, one argument at most another, a known option or key. An input may break one only if the code
has a branch for it, or compares that argument with a literal; a property's related calls may break none. A
precondition that leaves no such trace, such as "a month is at most 12", is invisible, so an example outside it may be
pinned.
"""
