"""The template languages. They run only in the sandbox's children, and import no API models."""
