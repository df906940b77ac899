"""Reads prompts and replies: what was asked, and the reasoning, answer and outcome. Touches no file."""
