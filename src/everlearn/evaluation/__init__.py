"""Measuring a method on a stream: metrics, the protocol, baselines and the report."""
