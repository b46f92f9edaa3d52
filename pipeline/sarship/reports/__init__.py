"""The data-quality report and the model review: each one HTML file that opens offline."""
