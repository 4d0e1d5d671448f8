"""`--env`: running a system under another Python, for a library whose pins clash with ours."""
