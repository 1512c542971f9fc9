"""Runs a row-wise PyTorch function, and its gradient, without PyTorch.

A query is some hundred operations on small tensors, and at 32 dimensions PyTorch spends more on
dispatching them than the kernels spend on all the comparisons. So the function is called once on
`symbols`, which record it. A `program` lists what was recorded, and the `machine` runs that list on
a few rows at a time, in the cache and on all threads. A new model needs no compiling of its own.
"""
