"""Measures, through the built binary, the figures of the model card that `buckler eval` does not give."""
