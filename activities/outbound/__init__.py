"""Calls servers that a rollout's author has chosen. Nothing that they answer is ever quoted."""
