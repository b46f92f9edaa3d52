"""The chip store, and how chips get into it."""
