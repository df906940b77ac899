"""One module a probe: its settings, its wording and the trials that it makes. `probe.py` has the interface.

The wordings are model-written. Changing, adding or reordering one changes prompts, so users would pay for calls again.
"""
