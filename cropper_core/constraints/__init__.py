"""What a crop must satisfy: the value, its parsing, and the space of allowed crops."""
