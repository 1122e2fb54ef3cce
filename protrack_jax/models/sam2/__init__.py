"""SAM 2.1 Hiera-tiny (Ravi et al., 2024), under the parameter names that transformers uses."""
