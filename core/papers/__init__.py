"""Both papers' tables: trains, then evaluates."""
