"""Code that runs in the project's interpreter.

It must work on Python 3.10, and may import only the standard library, pytest and (relatively) itself.
"""
