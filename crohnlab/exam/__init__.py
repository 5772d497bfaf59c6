"""Exams: exporting a model, screening videos with it, their findings, and clinical scores."""

import os

import lazy_loader

# ONNX Runtime's builds report to Microsoft unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
