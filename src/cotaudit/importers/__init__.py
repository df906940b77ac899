"""Brings in responses, labels and logs from elsewhere."""
