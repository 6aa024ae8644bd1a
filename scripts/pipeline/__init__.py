"""Builds Buckler's model: data, train, calibrate, export, quantize."""
