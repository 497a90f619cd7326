"""`python -m references` writes the committed pages again."""

from references.pages import pages

for path, text in pages().items():
    path.write_text(text)
