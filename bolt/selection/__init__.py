"""Judging trainers on rows that they have not seen, and choosing among them."""

from .deciding import calibrate, choose_abstention, choose_threshold
from .search import Search, search_C
from .validation import Scores, cross_validate

__all__ = [
    "Scores",
    "Search",
    "calibrate",
    "choose_abstention",
    "choose_threshold",
    "cross_validate",
    "search_C",
]
