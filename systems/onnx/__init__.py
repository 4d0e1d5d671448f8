"""Exporting a tagger or a span model to ONNX, with a file that runs it without torch or nerbench."""
