"""Faster forms of the networks for a GPU. They share the weights of the plain ones."""
