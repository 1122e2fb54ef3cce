"""Images and video in; boxes and video out."""
