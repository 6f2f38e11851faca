"""The prompt: Python's console, and commands that explain, time and export what its lines did.

The lines run as they are. Meanwhile a tape notes each op, so that a command can write a graph file of what led to a
tensor, long after it was computed.
"""
