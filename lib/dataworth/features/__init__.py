"""Feature kinds, to a storable encoder, to sparse vectors."""
