"""History by entity: features of a row that come from the earlier rows of its host, card or customer."""
