"""An HTTP server around a model that keeps learning."""
