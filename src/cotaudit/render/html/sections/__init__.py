"""The sections of report.html. Each module gives the content for the template of its name."""
