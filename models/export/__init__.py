"""Model files: checking those from outside, predicting from them, and writing ONNX."""
