"""The base's tests on the merged product: which of them the change breaks, and what it does with those.

What comes from the base:

- Test files, test folders and every `conftest.py`. The change's new ones are not run, and nor are plugins that only
  it installs.
- A helper among the product's modules, such as `shop/testing.py`, if only tests use it and it has no test file of its
  own.
- pytest's settings, `mutation.pytest_args` and `environment`.
- Snapshots and golden files, and any other data that the base's tests name and its product does not.
- The examples in docstrings and in text files.

Cost. If the change alters none of those and the branch is up to date, the public run has already given the answer.
Otherwise this is one more run of the suite. Only tests that fail or are skipped are repeated, and run on the base. If
one of those depends on the tests before it, the whole suite runs again on each side.
"""
