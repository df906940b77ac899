"""Reasoning, answer and outcome from a raw reply. Pure."""
