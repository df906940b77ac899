"""Turns responses, verdicts and labels into claims, agreement and the gate.

`loading` reads a study into a `Snapshot`, and `engine` has each family in `metrics/` measure it. The families share
`rows` (which items a claim is about), `accounting` (which of those count), `measuring` (the estimate), and the
ready-made layouts of `readings` and `series`.
"""
