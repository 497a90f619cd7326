"""Keeps generated values, such as passwords and certificates, from one render to the next.

A Go or Jinja2 template is run with its random calls on a `tape`. `tracing` finds the fields that
each call reaches, `matching` gives a call the value that its field had before, and `reading` takes
a value from a live object if it has no record. `settling` does these in turn. Helm can't be put on
a tape, so `charts` compares whole renders instead.
"""
