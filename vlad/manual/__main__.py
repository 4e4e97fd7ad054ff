"""A developer's command: `python -m vlad.manual > docs/reference.md`."""

import sys

from vlad.manual.reference import page

sys.stdout.buffer.write(page().encode())
