"""What the CPU's and the CUDA kernels share: a model's formula as a record of operations.

A query is some hundred operations on small tensors, and at 32 dimensions PyTorch spends more on
dispatching them than the kernels spend on all the comparisons. So the function is called once on
`symbols`, which record it and differentiate it. `plans` splits each comparison into a
per-coordinate *term* and a *link*, and `scoring` puts the parts in order. A device says only how
each part is run.
"""
