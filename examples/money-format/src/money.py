"""Amounts as they appear on a statement."""

SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}


def format_cents(cents, currency="USD"):
    units, rest = divmod(abs(cents), 100)
    return f"{SYMBOLS[currency]}{units:,}.{rest:02d}"
