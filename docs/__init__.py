"""The manual. Its code builds the site, and is no part of the package."""
