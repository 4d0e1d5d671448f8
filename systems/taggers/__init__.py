"""Token classifiers."""
