"""The numerical methods behind the exact trainers. They know nothing of labels or models.

`solve` picks among them, and each ends with a duality gap, which bounds its error.
"""
