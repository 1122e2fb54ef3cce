import sys

from protrack_jax.cli.main import main

sys.exit(main())
