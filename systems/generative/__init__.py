"""Language models that write their answers."""
