"""What every layer uses: the error, seeds, checked settings, threads and progress."""
