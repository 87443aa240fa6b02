"""The entry point. Loading the program takes long enough for a Ctrl-C to come first."""

import sys


def main() -> None:
    try:
        from remote_spike.cli import main as cli

        cli.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
