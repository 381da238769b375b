"""Pictures: reading, pixels, masks, small copies and saving."""
