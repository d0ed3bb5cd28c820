"""Adapters to scikit-learn, River and PyTorch: one module each, importing only its own library."""
