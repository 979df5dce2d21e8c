"""Judging trainers on rows that they have not seen, and choosing among them."""

from .search import Search, search_C
from .validation import Scores, cross_validate

__all__ = ["Scores", "Search", "cross_validate", "search_C"]
