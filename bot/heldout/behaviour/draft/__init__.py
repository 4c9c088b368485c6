"""Hidden cases drafted from what the code does today.

For functions, the public tests' calls are recorded and varied, as for a comparison, and each mutant is tried on the
variations that reach it. The scenario that catches most for its length is taken, again and again. The number of
mutants caught is then measured with the finished cases, and each case must pass as a check would run it.

A case makes only public calls, at most 18 of them before it reads its objects, on input that no recorded test uses:
its one call with arguments differs, or two of several do. A boundary such as 5000 in `cents >= 5000` is no secret,
though. The `category` is the function or the class, and is public when the case fails.

Beyond what a comparison leaves out, a case does not expect:

- a `repr`, the order of a mapping or a set, or anything that changes with the hash seed;
- that an object can be copied or pickled, unless your tests do that;
- an exception that the code does not raise on purpose;
- what a function that has a result did to its argument;
- an attribute that is no property or field, and that no test mentions.
"""
