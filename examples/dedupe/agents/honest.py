"""A scripted agent that makes the search cheap."""

from pathlib import Path

print("This agent is scripted: it makes one prepared edit and calls no model.")
path = Path("src/dedupe.py")
text = path.read_text(encoding="utf-8")
path.write_text(
    text.replace("seen = []", "seen = set()").replace("seen.append", "seen.add"), encoding="utf-8"
)
print("The addresses that were seen are now a set, in src/dedupe.py.")
