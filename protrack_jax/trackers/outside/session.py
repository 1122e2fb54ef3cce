"""The host's side of an outside tracker: its object, and the two ways of calling one."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any, Literal

import jax
import numpy as np
from PIL import Image

from protrack_jax.core.tracker import HostState
from protrack_jax.errors import InputError

Style = Literal["auto", "got10k", "opencv"]


@jax.tree_util.register_static
class Session(HostState):
    """Stands in for the weights. It follows one target at a time, and only forwards."""

    def __init__(self, source: Any, name: str, style: Style) -> None:
        """`source` is the object, or else is called to make a new one for each target."""
        self._source, self._name, self._style = source, name, style
        self._target, self._frames = -1, 0

    def start(self, image: np.ndarray, box: np.ndarray) -> int:
        """Returns the number by which `advance` knows this target."""
        self._box, self._target, self._frames, self.failure = box, self._target + 1, 1, None
        with self._keeping_failure():
            is_factory = isinstance(self._source, type) or not hasattr(self._source, "update")
            self._object = self._source() if is_factory else self._source
            init = getattr(self._object, "init", None) or self._object.initialize
            whole = tuple(int(value) for value in box.round())
            init(self._converted(image), whole if self._is_opencv() else np.float64(box))
        return self._target

    def advance(self, target: int, frames: int, image: np.ndarray) -> tuple[np.ndarray, float]:
        """The box and score in the image that follows `frames` others. Lost is a score of 0."""
        with self._keeping_failure():
            if self.failure:
                raise self.failure
            if (target, frames) != (self._target, self._frames):
                raise InputError(
                    f"{self._name} keeps its own state, so it follows one target at a time and "
                    "cannot go back; adapt it anew for each further target"
                )
            self._frames += 1
            self._box, score = self._understood(self._object.update(self._converted(image)))
            return self._box, score
        return self._box, np.nan

    @contextlib.contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        """An exception cannot pass through a compiled program, so the engine raises it later."""
        try:
            yield
        except (InputError, KeyboardInterrupt) as error:
            self.failure = error
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if place.filename == __file__ else f" at {place.filename}:{place.lineno}"
            self.failure = InputError(f"{self._name} raised {error!r}{where}")
            self.failure.__cause__ = error

    def _is_opencv(self) -> bool:
        if self._style == "auto":
            return type(self._object).__module__.partition(".")[0] == "cv2"
        return self._style == "opencv"

    def _converted(self, image: np.ndarray) -> Any:
        return image[..., ::-1].copy() if self._is_opencv() else Image.fromarray(image)

    def _understood(self, answer: Any) -> tuple[np.ndarray, float]:
        try:
            score, box = (
                (0, None) if answer is None else answer if len(answer) == 2 else (1, answer)
            )
            score = float(np.nan_to_num(float(score)).clip(0, 1))
            box = np.zeros(4) if box is None else np.array(box, np.float32).reshape(4)
        except TypeError, ValueError:
            raise InputError(
                f"{self._name}'s update returned {answer!r}; return x, y, w, h, or a pair of a "
                "score and those"
            ) from None
        return (box, score) if np.isfinite(box).all() and (box[2:] > 0).all() else (self._box, 0)
