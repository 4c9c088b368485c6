import unittest

import lib


class Arithmetic(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prepared = lib.in_set_up_class(3)

    def test_a_checked(self):
        self.assertEqual(lib.checked(3), 5)
        lib.unchecked(3)

    def test_b_subtests(self):
        for x in (3, 4):
            with self.subTest(x=x):
                self.assertEqual(lib.in_subtest(x), x + 2)

    def test_c_prepared(self):
        self.assertEqual(self.prepared, 5)
