"""Trains and scores the learned detector on labelled images."""
