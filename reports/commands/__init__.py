"""A module for each command: it parses the arguments, calls the harness, and prints."""
