"""`python -m nblab` is the `nblab` command."""

from nblab.cli import main

if __name__ == "__main__":
    main()
