"""TRIL3 (García-Santaclara et al. 2024, arXiv:2407.09039)."""
