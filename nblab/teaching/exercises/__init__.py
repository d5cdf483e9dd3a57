"""Exercises: a goal and limits, a verdict for the student, and a table of marks for the teacher."""

from nblab.teaching.exercises.exercise import Exercise
from nblab.teaching.exercises.verdict import Finding, Verdict

__all__ = ["Exercise", "Finding", "Verdict"]
