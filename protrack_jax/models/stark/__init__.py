"""STARK (Yan et al., ICCV 2021): a transformer that finds a template's corners in a search crop."""
