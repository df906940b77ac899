"""Writes a study for publishing, and restores it again."""
