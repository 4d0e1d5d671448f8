"""Wrappers around other NER libraries. Each imports its library late, and can run under `--env`."""
