"""What the scripts in `tables/` share."""
