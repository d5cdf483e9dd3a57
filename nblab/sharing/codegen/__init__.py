"""An experiment as Python source."""
