"""CLeAN (Marasco et al. 2026, arXiv:2603.17548)."""
