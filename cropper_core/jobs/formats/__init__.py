"""Format sets: one picture at several named, exact sizes."""
