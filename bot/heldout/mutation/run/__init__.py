"""From mutants to their statuses.

A mutant's status is that of the whole suite, run in order with the mutant on disk. Up to the first moment that
reaches the mutant, that run is the same as one with no mutant. So the engine makes that part once, forks there, and
runs the rest. It never leaves a test out, and so needs no proof that one did not matter.

The baseline is the run with no mutant. It records each test's outcome and time, and the first step at which each line
runs. A step is the moment before a test, or after a shared fixture. Probes compiled into the functions record the
lines, since a tracer is far slower; a tracer covers imports and child processes. A test that reads the source, or
starts an untraceable process, is taken to reach every line.

A pause is a copy of the process that stays at one step, with a record of the files as they were. Each worker has one
before pytest starts, one before the first mutated file is imported, and one after collection. It leaves more along
its run of the suite, and makes others where several mutants start.

A fork copies memory alone. So there is no pause while a thread, child process, connection or shared memory is alive,
and none after the tests have talked to a server or written outside their copy.

A trial puts the files back, writes the mutant to disk, forks from the last pause before the mutant is reached, and
gives the live functions the mutant's code. It runs on to the first failure, or through the end of pytest's run. Where
the code cannot be swapped, the suite does not pass from a pause, or a test no longer reaches the mutant, it starts
from an earlier one. The earliest is a new process.

A failure is a kill if its test then passes without the mutant and fails again with it, on the spot. Failing that, the
trial is repeated, and a trial with no mutant must pass. A test that both passes and fails with no mutant is flaky,
and its kills are judged again.

A slow test is examined. If it comes back to the same line with every variable unchanged, having called nothing that
can see a clock or the outside, it will never end. Otherwise it gets the full time limit, because slow is not wrong.

Trials switch off xdist, coverage and shuffling. Where that changes a test's outcome, or the project demands a share
of coverage, each missed mutant also gets a run of the project's own pytest.

Mutants are spliced into the source text, since rendering a libcst module costs more than a trial. The project's own
Python compiles them, because it may be newer than heldout's.
"""
