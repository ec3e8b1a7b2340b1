"""Teachers: sparse item-item similarities learned from interactions."""
