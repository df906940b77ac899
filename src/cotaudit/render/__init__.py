"""Claims as tables and documents. Nothing here computes a figure."""
