"""Example libraries: pictures with good crops, found by likeness to a query."""
