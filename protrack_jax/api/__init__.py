"""The Python interface, and the work behind `protrack track` and `protrack trax`."""
