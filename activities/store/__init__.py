"""Reads and writes our own records: instances, Events, saved renders, ledgers and revisions."""
