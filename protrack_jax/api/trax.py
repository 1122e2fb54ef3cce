"""TraX, the protocol by which the VOT toolkit drives a tracker over standard input and output."""

from protrack_jax.api.live import LiveTracker
from protrack_jax.errors import InputError
from protrack_jax.io.frames import from_files

# Our modality for each of TraX's channels.
_CHANNELS = {
    "rgb": {"color": "color"},
    "rgbd": {"color": "color", "depth": "depth"},
    "rgbt": {"color": "color", "ir": "thermal"},
}


def serve(live: LiveTracker, name: str, channels: str) -> None:
    """Answer until the client quits. It may start a new target at any time."""
    try:
        import trax
    except ImportError:
        raise InputError("TraX needs its library; pip install 'protrack-jax[trax]'") from None

    wanted = _CHANNELS[channels]
    server = trax.Server([trax.Region.RECTANGLE], [trax.Image.PATH], list(wanted), name)
    try:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            paths = {name: [request.image[channel].path()] for channel, name in wanted.items()}
            images = from_files(paths).images(0)
            if request.type == trax.TraxStatus.INITIALIZE:
                box, score = request.objects[0][0].bounds(), 1.0
                live.start(images, box)
            else:
                box, score = live.update(images)
            server.status([(trax.Rectangle.create(*map(float, box)), {"confidence": score})])
    except InputError as error:
        server.quit(reason=str(error))
        raise
    except trax.TraxException as error:
        raise InputError(f"the TraX client broke off ({error}); let vot-toolkit run this") from None
