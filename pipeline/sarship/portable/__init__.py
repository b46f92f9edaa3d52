"""A model outside its project: as a folder, and as ONNX."""
