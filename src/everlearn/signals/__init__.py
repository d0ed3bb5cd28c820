"""What can be said of a row beside its label, for any method: novelty, reasons and alerts."""
