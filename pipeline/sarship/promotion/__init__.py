"""Decides which model is the champion: the gate, and a person's approvals and rollbacks."""
