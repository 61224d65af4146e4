"""The methods for images alone."""
