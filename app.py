"""Start the workbench: `python app.py` is `paracap serve`."""

import sys

from core.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
