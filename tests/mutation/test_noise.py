"""Noise that takes more than one node to see. Each line that is marked has mutants, and all are set aside."""

import pytest

SOURCES = {
    "platform": """
        import os, sys
        from compat import IS_WINDOWS
        NEW = sys.version_info >= (3, 9)  # noise
        def f(a):
            if sys.platform == "win32" and a > 1:  # noise
                return a + 1  # noise
            elif IS_WINDOWS or sys.version_info[:2] < (3, 0):  # noise
                return a + 2  # noise
            if NEW and a > 3:
                a += 3
            if not os.name.startswith("nt"):  # noise
                return a + 4
            return a + 5  # noise
    """,
    "thrown away": """
        def f(a):
            _ = a.load(1)  # noise
        def g(a):
            _ = a.translator(1)
            return _("text")
    """,
    "defaults": """
        def _always_given(a, b=1):  # noise
            return a + b
        def _once_left_out(a, b=1):
            return a + b
        def public(a, b=1):
            return _always_given(a, b), _always_given(a, b=a), _once_left_out(a), public(a, b)
        def unread(a, b=1):  # noise
            return a
        def stub(a, b=1): ...  # noise
    """,
    "messages": """
        def check(value, what="value"):  # noise
            kind = type(value).__name__ + "s"  # noise
            saved = value.save(1)
            log.info(kind, saved)  # noise
            if value.verbose > 1:  # noise
                log.debug(value)  # noise
            raise TypeError(
                f"{what} is one of the {kind}",  # noise
                len(value) + 1,  # noise
            )
        def f(a):
            check(
                a + 1,
                "the amount",  # noise
            )
            raise KeyError(a + 1)
    """,
    "translations and reports": """
        __lazy_modules__ = ["math"]  # noise
        def f(self, a):
            a.add(
                PS_(
                    "ordinal", "st"  # noise
                ),
                Q_(
                    "5 m"
                ),
                i18n.ngettext(
                    "%d day",  # noise
                    a + 1,  # noise
                ),
            )
            self.report(
                messages.Unused,
                a + 1,  # noise
            )
            messages.add(
                a.Kind,
                a + 2,
            )
    """,
    "look-alikes": """
        from sqlalchemy import cast
        VERSION = "v1"
        _VERSION = "1.2"  # noise
        STRICT = sys.platform == "win32"  # noise
        class Averages:
            WINDOWS = [5, 20]
        def f(os, limit=10):
            global STRICT
            STRICT = True
            if STRICT or Averages.WINDOWS or os.name == "nt":
                return cast(limit + 1, Integer)
            ...
        def g(a):
            if a.has_items:
                raise ApiError(
                    "rate_limited",
                    "Try later",  # noise
                    code="slow",
                )
    """,
    "statements": """
        def f(self, a):
            with self._lock:  # noise
                a.add(1)
            with self.block:
                del a  # noise
            try:
                import fast
            except ImportError:  # noise
                raise NotImplementedError
        def __init__(self, a):
            super().__init__()  # noise
            super().__init__(a + 1)
        def abstract(self):
            raise NotImplementedError  # noise
    """,
}


@pytest.mark.parametrize("name", SOURCES)
def test_marked_lines_are_noise_and_no_other_is(mutants, name):
    ignored = {}
    for mutant in mutants(SOURCES[name]):
        if "\n" not in mutant.before:
            ignored[mutant.before] = ignored.get(mutant.before, True) and mutant.status == "ignored"
    assert ignored == {line: line.endswith("# noise") for line in ignored}
    assert sum(ignored.values()) == SOURCES[name].count("# noise")


@pytest.mark.parametrize(
    ("body", "ignored"),
    [("a = b", True), ("b = a", True), ("a = b + 1", False), ("a = b; c()", False), ("a = b\nelse: c()", False)],
)
def test_the_boundary_of_a_clamp_is_noise(mutants, body, ignored):
    statuses = {mutant.replacement: mutant.status == "ignored" for mutant in mutants(f"if a < b: {body}\n")}
    assert (statuses["<="], statuses["True"]) == (ignored, False)
