"""Several hosts: each tracks its own share of the sequences on its own devices."""

import dataclasses

import jax

from protrack_jax.errors import InputError

_PATIENCE_SECONDS = 14 * 24 * 3600  # a host that is done waits this long for the slowest


@dataclasses.dataclass(frozen=True)
class Host:
    index: int = 0
    count: int = 1


def join(
    detect: bool, coordinator: str | None, num_processes: int | None, process_id: int | None
) -> Host:
    """Connect to the other processes, if there are any. Call it before JAX does anything else."""
    given = [value is not None for value in (coordinator, num_processes, process_id)]
    if not detect and not any(given):
        return Host()
    if not detect and not all(given):
        raise InputError("give all of --coordinator, --num_processes and --process_id")
    # JAX listens on every interface unless told otherwise.
    loopback = (coordinator or "").startswith(("127.", "localhost:", "[::1]"))
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            cluster_detection_method=None if detect else "deactivate",
            shutdown_timeout_seconds=_PATIENCE_SECONDS,
            coordinator_bind_address=coordinator if loopback else None,
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the other hosts ({error}); "
            "check --coordinator, --num_processes and --process_id"
        ) from None
    return Host(jax.process_index(), jax.process_count())


def leave(host: Host) -> None:
    """Return once every host has called this."""
    if host.count > 1:
        jax.distributed.shutdown()
