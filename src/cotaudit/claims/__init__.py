"""Turns responses, verdicts and labels into claims, agreement and the gate."""
