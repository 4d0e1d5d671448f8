"""Each table is a function that returns a `Table`. `reports/sections.py` puts them in order."""
