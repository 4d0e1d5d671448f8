"""The results folder: records, predictions and kept models."""
