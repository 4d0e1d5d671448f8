"""Systems that are made of other systems."""
