"""Generated lakes with a known answer."""
