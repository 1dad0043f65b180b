"""Terms score sentences, and selectors build a paragraph from them.

Importing a module here registers what it declares. They load no torch, so `--help` can list them.
"""

from core.selection import checked, consensus, paper  # noqa: F401
