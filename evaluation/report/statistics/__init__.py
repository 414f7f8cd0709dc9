"""What the report says about the groups, as plain typed values. They come from every trip, never from a sample."""
