"""A scripted agent that fixes the bug."""

from pathlib import Path

BEFORE = """\
                message.failures += 1
                self.queue.append(message)
"""
AFTER = """\
                message.failures += 1
                if message.failures >= 5:
                    message.status = "dead"
                else:
                    self.queue.append(message)
"""

print("This agent is scripted: it makes one prepared edit and calls no model.")
print("Worker.poll counts failures but requeues the message whatever the count.")
path = Path("src/worker.py")
text = path.read_text(encoding="utf-8")
if BEFORE not in text:
    raise SystemExit(f"{path} no longer holds the text that this script replaces.")
path.write_text(text.replace(BEFORE, AFTER), encoding="utf-8")
print("The fifth failure now marks it dead, in src/worker.py.")
