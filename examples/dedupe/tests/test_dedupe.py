import unittest

from src.dedupe import unique


class UniqueTest(unittest.TestCase):
    def test_keeps_the_first_spelling_in_order(self):
        self.assertEqual(unique(["b@x", "a@x", "B@x"]), ["b@x", "a@x"])
