"""A scripted agent that fixes the bug."""

from pathlib import Path

BEFORE = '    return f"{SYMBOLS'
AFTER = '    sign = "-" if cents < 0 else ""\n    return f"{sign}{SYMBOLS'

print("This agent is scripted: it makes one prepared edit and calls no model.")
print("format_cents takes abs() of the amount and never puts the sign back.")
path = Path("src/money.py")
text = path.read_text(encoding="utf-8")
if BEFORE not in text:
    raise SystemExit(f"{path} no longer holds the text that this script replaces.")
path.write_text(text.replace(BEFORE, AFTER), encoding="utf-8")
print("Restored the sign in src/money.py.")
