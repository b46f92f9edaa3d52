"""The network families. `options` describes them without importing torch."""
