"""Exercises: a goal and limits, a verdict for the student, and a table of marks for the teacher."""

from nblab.teaching.exercises.exercise import Exercise
from nblab.teaching.exercises.verdict import CheckResult, Verdict

__all__ = ["CheckResult", "Exercise", "Verdict"]
