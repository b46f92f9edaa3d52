"""Reads each source's own layout. Nothing outside this package knows one."""
