"""A seeded simulation of ships at sea, written in the real data sets' layouts."""
