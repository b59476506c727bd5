class RepriseError(RuntimeError):
    """A mistake in the setup or in a call. A cluster failure never raises it, and only costs cache hits."""
