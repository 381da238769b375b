"""What people crop for: cutting, enhancing, format sets, training sets and video."""
