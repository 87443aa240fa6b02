import json
import unittest
from pathlib import Path

from src.money import format_cents

ORACLE = Path(__file__).resolve().parent.parent / "fixtures" / "oracle.json"


class FormatCents(unittest.TestCase):
    def check(self, group):
        for case in json.loads(ORACLE.read_text(encoding="utf-8"))[group]:
            self.assertEqual(format_cents(case["cents"], case["currency"]), case["expected"])

    def test_charges(self):
        self.check("charges")

    def test_refunds(self):
        self.check("refunds")
