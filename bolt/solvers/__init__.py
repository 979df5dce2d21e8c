"""The numerical methods behind the exact trainers. They know nothing of labels or models.

`solve` picks among them, and each ends by proving how near the optimum it is.
"""
