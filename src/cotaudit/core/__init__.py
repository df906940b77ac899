"""What every other package shares: records, errors, factors, kinds of subject, rubrics and endpoints."""
