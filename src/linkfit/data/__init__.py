"""Tables of any kind, read into plain columns."""
