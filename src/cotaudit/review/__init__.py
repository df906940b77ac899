"""Audit draws, queues, settling and teamwork. Nothing here depends on the app."""
