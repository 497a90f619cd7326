"""The API as pydantic models, and the CRDs generated from them."""
