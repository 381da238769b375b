"""What picture files hold beside their pixels, and how each format stores it."""
