"""Time ATOM, a DiMP or KeepTrack as speed/stark.py does, with the same flags.

python speed/discriminative.py --tracker NAME --checkpoint DIR --color FOLDER --box X,Y,W,H

The work counted is a usual frame's: XLA would add the box search over the whole crop, which is
rare. A frame in which the target is not found has no box search, so use a clip that keeps it.
"""

from unittest import mock

import stark

from protrack_jax import rare

if __name__ == "__main__":
    # The timed runs are other processes, which this does not touch.
    with mock.patch.object(rare, "when", lambda asked, work, otherwise: otherwise):
        stark.main()
