"""A simulated stories app, and policies played against it."""
