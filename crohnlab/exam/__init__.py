"""One patient's exam: its video, screening with an exported model, findings and clinical scores."""

import os

# ONNX Runtime's builds report to Microsoft unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
