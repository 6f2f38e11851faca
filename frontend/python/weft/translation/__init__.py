"""Turns PyTorch's ops into a graph file, for the torch.compile back end and for the exporter.

The code runs on fake tensors, below autograd, where each ATen op still arrives whole and with its writes and views.
"""
