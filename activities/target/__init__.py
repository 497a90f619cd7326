"""Finds and reads the objects of an instance, with the rights that the instance has."""
