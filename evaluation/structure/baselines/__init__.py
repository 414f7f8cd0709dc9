"""Other ways to group stops. Each takes the stops to group as a mask, and returns one group for each of them."""
