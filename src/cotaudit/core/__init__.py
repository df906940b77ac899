"""Records, errors, factors and rubrics: what every other package shares."""
