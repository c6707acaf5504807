"""Counts what a kernel executes on Intel's GPUs, from its machine code and with no GPU."""
