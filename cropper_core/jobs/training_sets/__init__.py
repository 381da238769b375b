"""Training sets: a folder of pictures, cropped and resized into aspect buckets."""
