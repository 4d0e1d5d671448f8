"""Each figure is a function that returns a `Picture`. `reports/sections.py` puts them in order."""
