"""The methods that papers usually compare with. They run only where they are named."""
