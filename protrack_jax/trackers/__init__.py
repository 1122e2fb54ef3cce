"""One folder a family. `names` lists the trackers, and `loading` makes them."""
