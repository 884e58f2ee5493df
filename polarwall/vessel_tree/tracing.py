"""The whole flow, from a photograph or a volume to its trees and their mask."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import Array
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.crossings import uncross
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.forest import Forest, rooted
from polarwall.vessel_tree.graph import Tracks
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.model import Model, load_model
from polarwall.vessel_tree.probes import pixels_around
from polarwall.vessel_tree.starting import clearest, from_start
from polarwall.vessel_tree.subject import Subject, resampled
from polarwall.vessel_tree.tracker import Tracker

REACH_PIXELS, REACH_SHARE = 2.5, 1.3  # How far from a centreline its mask may reach: this much, and of its radius.
SAMPLES_APART = 3.0


@dataclass(frozen=True, eq=False)
class Tracing:
    subject: Subject
    model: Model
    vessels: Vessels
    maps: Field = field(repr=False)
    in_pixels: Forest = field(repr=False)
    crossings: Array = field(repr=False)  # [crossing, axis], in pixels.

    @cached_property
    def forest(self) -> Forest:
        """In the subject's places and unit."""
        trees, subject = self.in_pixels, self.subject
        return replace(trees, points=subject.to_places(trees.points), radii=trees.radii * subject.pixel_size)

    @property
    def probability(self) -> Array:
        """On the input's grid, as are the next two. It is 0 where the network was not asked."""
        return resampled(self.maps.maps[Map.VESSEL], self.subject.shape)

    @property
    def tracked_probability(self) -> Array:
        """0 away from the trees."""
        probability = np.zeros(self.maps.shape, np.float32)
        probability[self._near_trees] = self.maps.maps[Map.VESSEL][self._near_trees]
        return resampled(probability, self.subject.shape)

    @cached_property
    def mask(self) -> Array:
        return self.tracked_probability >= self.model.threshold

    @cached_property
    def _near_trees(self) -> tuple[Array, ...]:
        points, radii = self.in_pixels.sampled(SAMPLES_APART)
        return pixels_around(self.maps, points, REACH_PIXELS + REACH_SHARE * radii)[0]


def trace(
    subject: Subject, start: ArrayLike | None = None, vessels: Vessels = Vessels.AUTO, model: Model | None = None
) -> Tracing:
    """The tree through the place `start`, or else every tree."""
    model = model or load_model(subject.dims)
    usual = Vessels.DARK if subject.dims == 2 else Vessels.BRIGHT  # As the network was trained.
    kinds = [vessels] if vessels != Vessels.AUTO else [usual] if subject.dims == 2 else [usual, Vessels.DARK]
    fields = {_field(subject, model, 1 if kind == usual else -1): kind for kind in kinds}
    if start is None:
        maps, seed = clearest([*fields]), None
        maps.cover_all()
    else:
        pixel = _pixel_of(np.asarray(start, float), subject)
        maps, seed = from_start([*fields], pixel, lambda: _off_vessel(subject))
    forest, crossings = _trees(maps, seed, model.threshold)
    if not forest.branches and seed is not None:
        raise _off_vessel(subject)
    if not forest.branches:
        raise NoArteryError("No vessel was found. Check the image, or say with --vessels if they are bright or dark.")
    return Tracing(subject, model, fields[maps], maps, forest, crossings)


def _field(subject: Subject, model: Model, sign: int) -> Field:
    def network(patches: Array) -> Array:
        maps = model.network(patches * np.float32(sign * subject.gain))
        return maps * patches.any(axis=1, keepdims=True) if subject.dims == 2 else maps  # None outside the view.

    return Field(subject.image, network, model.tiles)


def _trees(maps: Field, seed: Array | None, threshold: float) -> tuple[Forest, Array]:
    tracker = Tracker(maps)
    tracker.run(seed)
    tracks = Tracks(tracker)
    tracks.bridge()
    tracks.trim(threshold)
    tracks.prune()
    crossings = uncross(tracks) if len(maps.shape) == 2 else np.empty((0, 3))
    tracks.open_loops()
    tracks.prune()
    return rooted(tracks, seed), crossings


def _pixel_of(start: Array, subject: Subject) -> Array:
    form = "COLUMN,ROW, in pixels from the top left" if subject.dims == 2 else "X,Y,Z, in LPS millimetres"
    if start.shape != (subject.dims,):
        raise InputError(f"The start has {start.size} numbers. In this image, give it as {form}.")
    pixel, shape = subject.to_pixels(start), np.array(subject.image.shape[1:])
    if not np.all((pixel >= -0.5) & (pixel <= shape - 0.5)):
        corners = subject.to_places(np.array([*np.ndindex((2,) * subject.dims)]) * (shape - 1))
        spans = ", ".join(f"{low:.0f} to {high:.0f}" for low, high in zip(corners.min(0), corners.max(0), strict=True))
        raise InputError(f"The start lies outside the image, which spans {spans}. Give it as {form}.")
    return pixel


def _off_vessel(subject: Subject) -> NoArteryError:
    form = "column, then row" if subject.dims == 2 else "LPS millimetres: if yours are RAS, change the signs of x and y"
    return NoArteryError(f"No vessel was found at the start. Give a point in the middle of one, as {form}.")
