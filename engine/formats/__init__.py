"""Bytes in, arrays out; and the result folder."""
