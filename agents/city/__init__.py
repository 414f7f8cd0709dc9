"""What an agent knows of the city before it learns."""

from umsd.agents.city.tables import City

__all__ = ["City"]
