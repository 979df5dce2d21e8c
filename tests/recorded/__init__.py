"""Runs whose results Bolt 0.4.0 recorded, for later releases to repeat.

They use only what that release had. `python -m recorded`, from `tests/`, wrote the files.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
SCORES, RESUMED = FOLDER / "scores-0.4.0.json", FOLDER / "resumed-0.4.0.json"


def stored_checkpoint(name):
    return FOLDER.parent / "models" / f"checkpoint-0.4.0-{name}.bolt"
