"""Urban mobility structure discovery."""
