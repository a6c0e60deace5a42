"""Models as ONNX graphs. It needs the extra `onnx`, so import it only after `require`."""
