"""The doctor: what is wrong with a run, the evidence for it, and a fix that was tried first."""

from nblab.teaching.doctor.diagnosis import Diagnosis
from nblab.teaching.doctor.doctor import Doctor
from nblab.teaching.doctor.fixes import Fix

__all__ = ["Diagnosis", "Doctor", "Fix"]
