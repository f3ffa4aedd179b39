"""`python -m priorstream` is the `priorstream` command."""

from priorstream._command import main

if __name__ == "__main__":
    main()
