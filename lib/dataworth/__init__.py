"""What side data is worth to a recommender, and recommendations for brand-new items."""

__version__ = "0.1.0"
