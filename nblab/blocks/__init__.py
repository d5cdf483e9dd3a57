"""What nets are made of and trained with: one family a file, each formula by its derivative."""
