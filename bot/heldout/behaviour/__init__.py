"""Recording the calls that a suite makes, varying and replaying them: the engine of grow, compare and draft.

A scenario is a list of calls, of which a later one can use an earlier one's result.

`grow`, `compare` and `hidden draft` share one engine in `behaviour/`. They differ in what the second version is (a
mutant or the merge) and in what they write.

Stage, and where and how:
- Record: `worker/behaviour/recorder.py`, `recording.py`. A tracer notes each test's outermost calls, and the
  project's own calls of public functions. Calls that share an object form one scenario. A test's function becomes a
  lambda, or a mock with the same answers; a fake clock's mock is set whenever it moves.
- Vary: `variation.py`, `values/`, `habits.py`. An argument gets a literal of the diff, a boundary, another recorded
  value or a small edit of the same type. Calls are added, repeated, moved or dropped. Objects are copied, or written
  to while iterated.
- Replay: `runner.py`, `worker/behaviour/probe.py`. Each batch gets a fork. An audit hook stops I/O, and a profiler
  notices the clock and chance. The mutation engine's probes follow statements, at a fraction of a tracer's cost.
- Explore: `explorer.py`. Scenarios that take a new branch are kept, and each branch near the aim gets a like share of
  the variations.
- Tell apart: `divergence.py`, `shrinking.py`. The first step, or look at a result, where two runs part; then the
  smallest scenario that parts in the same way.
- Write: `listing.py`, `pins.py`. As Python, and as a test.

A scenario need not do all that its test did, since both versions get the same one. Scenarios in one fork can leave
state for each other, so whatever is reported has first been repeated alone.
"""
