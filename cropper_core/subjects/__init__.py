"""What a picture holds, and what a crop is about."""
