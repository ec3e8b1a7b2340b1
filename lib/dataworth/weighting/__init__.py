"""Cold-start models, and the protocol that compares them."""
