"""A module for each family of metrics."""
