"""Carries a plan out. Only this folder writes or deletes the objects of an instance."""
