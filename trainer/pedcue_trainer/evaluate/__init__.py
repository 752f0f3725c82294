"""All scoring. These modules return data, and `cli/evaluate` prints it."""
