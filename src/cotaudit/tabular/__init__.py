"""Reads and writes tables: CSV, JSON, workbooks and Parquet."""
