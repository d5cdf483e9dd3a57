"""Reinforcement-learning environments, and the worked examples: a robot arm, jazz and rain."""
