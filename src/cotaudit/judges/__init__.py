"""Judges give a verdict on each subject of a rubric. `judge.py` says what one is; each kind has a file."""
