"""Times Tutti beside other libraries. Run it as `make bench`."""
