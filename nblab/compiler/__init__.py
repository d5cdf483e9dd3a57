"""From blocks' formulas and circuits to a tape of kernel calls."""
