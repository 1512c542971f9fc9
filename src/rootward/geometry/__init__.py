"""Pure functions of tensors: hyperbolic space and Givens maps."""
