"""The `vlad` command, which `python -m vlad` is too."""

import sys


def main() -> int:
    try:
        # Ctrl-C may come while this is being imported.
        from vlad.cli.main import main as command

        return command()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
