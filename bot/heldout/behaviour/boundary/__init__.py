"""The base's tests as fixtures: what crosses the product's boundaries in them, on the base and on the merge.

`compare` keeps one pytest open on each commit, with the base's tests (`worker/boundary/run.py`). The public run says
which tests reach the change. One run of those feeds both the recorder and the taps: a small file for each library in
`worker/boundary/taps/`, listed in its `__init__.py`. A test client's tap is a subclass of `callers.Client`.

A crossing is one request, command or outermost call, with the queries, mock calls and changed lines that it caused.
Its site, the lines of the test that made it, pairs it across the commits. A variation is made at that site, in a new
run of the test. Forking there would be quicker, but a fork has neither the client's threads nor a database of its
own. A variation that wrote nothing leaves the state as it was, so the next follows in the same run.

`behaviour/boundary/` finds where two crossings part, drops what the base differs in from itself, and repeats the rest
in new processes with new servers.

Each test runs up to a call that reaches the change, and another is made in its place:

- Who asks: nobody, and each other user that the test has. Those are found in its headers, tokens and clients, in
  fixtures named like `admin_headers` or `auth_client`, among Django's users, and by the user's number in Flask's
  session.
- What is asked: one field, parameter, flag or argument at a time gets a value from the diff, or an edge such as the
  empty string. A flag of the answer is sent back, in case the caller can now set it, and a write is sent twice. A
  changed method is also called on the subclasses that inherit it.

A change to a schema, a router or a middleware may affect any route, so all are varied as time allows.
"""
