"""What each file format holds beside its pixels, and how it is kept."""
