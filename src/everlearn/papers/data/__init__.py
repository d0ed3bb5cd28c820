"""The papers' data sets, prepared from the published files or from samples of them."""
