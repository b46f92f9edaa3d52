"""What the DAGs' tasks do, and what starts and tidies the service around them."""
