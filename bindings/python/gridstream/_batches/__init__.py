"""Batches: the dataset that they are from, their samples and fields, and their copies in xarray."""
