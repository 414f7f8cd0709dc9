"""Agents that predict a card's next stop."""
