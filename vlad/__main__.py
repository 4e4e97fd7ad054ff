"""`python -m vlad` is the `vlad` command."""

import sys

from vlad.cli.main import main

sys.exit(main())
