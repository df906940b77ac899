"""Collects the responses that a study is missing."""
