"""`python -m kneegrade`."""

from kneegrade.cli import main

if __name__ == "__main__":
    main()
