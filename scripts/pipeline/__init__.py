"""Builds Buckler's model: data, train, calibrate, export, quantize."""

import os

# ONNX Runtime reads this once, when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
