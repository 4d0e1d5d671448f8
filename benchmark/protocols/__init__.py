"""The rules of an experiment: which documents a run gets, and how it is tuned and followed."""
