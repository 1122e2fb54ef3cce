"""The networks of ATOM, DiMP, PrDiMP, SuperDiMP and KeepTrack."""
