"""From an experiment to its runs, with their checks and estimates. Nothing here trains or writes."""
