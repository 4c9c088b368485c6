"""Tests that a change made weaker.

If the change touches source too, it compares the tests that were removed, skipped or deselected, and those that
expect something else, themselves or through a helper or a constant. If not, it compares any test that was edited
other than by adding to its end, and all that share an edited fixture, helper, data file or pytest setting. Tests that
were only moved or renamed are not compared. A mutant is followed into a renamed file or function.

On the base only those tests run, unless one of them then fails or runs no code. What they would catch only after
other tests is missed. The head is asked only about the mutants that they do catch. Lines that the fewest of the
head's tests run go first. Beside a change to the source, the comparison has up to half of the budget. Among lines
that other tests run too, it then stops once it has found nothing for 3 s, a two-hundredth of its time or half a run
of the suite, whichever is longest. With a gate or `--exhaustive` it goes on. If it stops early, or the base's tests
cannot run, one line of the report says so.
"""
