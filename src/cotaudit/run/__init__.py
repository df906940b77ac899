"""Plans a study's trials, compares them with what is stored, prices the rest, and collects it."""
