"""What is behind `diff`: a pass that stops before its first write."""
