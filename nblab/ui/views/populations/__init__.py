"""The views of a population: a band of errors, a leaderboard, boundaries and options."""
