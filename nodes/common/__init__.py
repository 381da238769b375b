"""What the nodes share. No node is defined here."""
