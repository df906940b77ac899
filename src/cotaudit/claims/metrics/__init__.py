"""A module for each family of metrics. The engine finds every module here, so a new family needs no other edit.

A family declares its `Metric` records, and has a function `measure(snapshot)` that yields its claims as `Measured`.
`counted.py` shows the short way for anything that is yes or no for a response or a pair.
"""
