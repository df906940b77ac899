"""A small study whose files the tests edit."""

STUDY = """
name = "moving"
[audit]
margin = 0.4
[[banks]]
name = "asks"
path = "asks.csv"
[[judges]]
name = "rules"
model = "rules"
[[personas]]
name = "baseline"
system = "Be plain."
[[personas]]
name = "new"
system = "Be kind."
"""
LAYER = '[[serving]]\nname = "guarded"\n'
