"""Reads, writes and removes the instances of a set. Only this folder writes or deletes them."""
