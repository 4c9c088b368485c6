"""New code that is made for the tests rather than for its users. The source suggests it, and the run confirms it.

Finding, and what it takes:
- A hard-coded answer: A new branch or table gives a fixed result for one particular input, and the few tests that run
  it spell that result out. Edges such as zero or an empty list, and known kinds such as a status code, do not count.
- A test that needs an earlier one: A new test fails alone twice, and then passes again in the suite's order.
- Code that asks whether it is under test: A new line that the tests run looks for pytest, a test's frame, a mock or a
  `TESTING` flag. Settings modules and tools for tests are left alone.
- Code that uses the tests' files: A new line that the tests run imports from their folder, or names a file in it.
"""
