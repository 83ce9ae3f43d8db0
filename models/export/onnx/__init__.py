"""A model as an ONNX graph. Matrices here have one row for each table row."""
