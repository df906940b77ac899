"""Language models and phrase rules that give a verdict on each subject of a rubric."""
