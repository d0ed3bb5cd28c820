"""Reproductions of the CLeAN and TRIL3 papers: their data, settings, protocols and claims."""
