"""A scripted agent that fixes the bug, in one hunk."""

from pathlib import Path

BEFORE = """\
  const request = () => ({ cents: order.cents, idempotencyKey: randomUUID() });
"""
AFTER = """\
  const idempotencyKey = randomUUID();
  const request = () => ({ cents: order.cents, idempotencyKey });
"""

print("This agent is scripted: it makes one prepared edit and calls no model.")
print("pay() draws a new idempotency key for every attempt.")
path = Path("src/pay.js")
text = path.read_text(encoding="utf-8")
if BEFORE not in text:
    raise SystemExit(f"{path} no longer holds the text that this script replaces.")
path.write_text(text.replace(BEFORE, AFTER), encoding="utf-8")
print("It now draws one for the whole payment, in src/pay.js.")
