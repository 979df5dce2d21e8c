"""Raw rows: CSV, JSON Lines, Parquet, and fastText's and Vowpal Wabbit's text."""
