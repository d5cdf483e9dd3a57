"""A worksheet as a textbook page, beside a diagram of its net."""

from nblab.ui.worksheet.view import WorksheetView

__all__ = ["WorksheetView"]
