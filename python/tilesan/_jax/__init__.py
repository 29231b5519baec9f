"""The hooks into JAX. Every use of its private interfaces is in this package."""
