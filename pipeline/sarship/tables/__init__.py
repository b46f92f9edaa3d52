"""The one set of rules for tables that people save, and for the tables that we write."""
