"""The row cache: rows in binary, in the format that `docs/large-data.md` describes."""
