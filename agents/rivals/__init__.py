"""The predictors that umsd is compared with. Those that need torch or an extra are in their own modules."""

from umsd.agents.rivals.counting import COUNTING_RIVALS, Frequency, Markov, Popularity

__all__ = ["COUNTING_RIVALS", "Frequency", "Markov", "Popularity"]
