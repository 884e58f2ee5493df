"""The whole flow, from a photograph or a volume to its trees and their mask."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import Array
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.bone import drop_marrow
from polarwall.vessel_tree.crossings import uncross
from polarwall.vessel_tree.disc import Disc, find_disc
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.forest import Forest, rooted
from polarwall.vessel_tree.graph import Tracks
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.model import Model, load_model, threshold_share
from polarwall.vessel_tree.probes import within_balls
from polarwall.vessel_tree.scales import Scales, pyramid, track_all, track_from
from polarwall.vessel_tree.starting import clearest, from_start
from polarwall.vessel_tree.subject import Subject, resampled, view_of
from polarwall.vessel_tree.thin import with_thin_radii
from polarwall.vessel_tree.trunks import joined
from polarwall.vessel_tree.vessel_maps import tracks_in, vessel_map, with_map

REACH_PIXELS, REACH_SHARE = 2.5, 1.3  # How far from a centreline its mask may reach: this much, and of its radius.
SAMPLES_APART = 3.0


@dataclass(frozen=True, eq=False)
class Tracing:
    subject: Subject
    model: Model | None  # None if the input is a vessel map.
    vessels: Vessels
    in_pixels: Forest = field(repr=False)
    crossings: Array = field(repr=False)  # [crossing, axis], in pixels.
    everywhere: Array = field(repr=False)  # The probability of vessel in each pixel. 0 where the network was not asked.
    near_trees: Array = field(repr=False)  # The same, but 0 away from the trees.
    threshold: float = 0.5  # The least probability in the mask.
    patches: int = 0  # That the network was run on.
    disc: Disc | None = None  # In a photograph's own pixels.

    @cached_property
    def forest(self) -> Forest:
        """In the subject's places and unit."""
        return self.subject.placed(self.in_pixels)

    @property
    def vessel_in_pixels(self) -> Array:
        """The probability on the grid of `in_pixels`."""
        return self.everywhere if self.model else self.subject.image[0]

    @property
    def probability(self) -> Array:
        """On the input's grid, as are the next two."""
        return resampled(self.everywhere, self.subject.shape)

    @property
    def tracked_probability(self) -> Array:
        return resampled(self.near_trees, self.subject.shape)

    @cached_property
    def mask(self) -> Array:
        return self.tracked_probability >= self.threshold


def trace(
    subject: Subject,
    start: ArrayLike | None = None,
    vessels: Vessels = Vessels.AUTO,
    model: Model | None = None,
    disc: Disc | None = None,
) -> Tracing:
    """The tree through the place `start`, or else every tree. `disc` replaces the one that is found."""
    if subject.bone is None and (found := vessel_map(subject, vessels)):
        tracing = _measured(subject, start, *found, disc)
    else:
        tracing = _tracked(subject, start, vessels, model or load_model(subject.dims), disc)
    if not tracing.in_pixels.branches and start is not None:
        raise _off_vessel(subject)
    if not tracing.in_pixels.branches:
        raise NoArteryError("No vessel was found. Check the image, or say with --vessels if they are bright or dark.")
    return tracing


def _measured(subject: Subject, start: ArrayLike | None, mask: Array, vessels: Vessels, disc: Disc | None) -> Tracing:
    subject = with_map(subject, mask)
    seed = None if start is None else _pixel_of(np.asarray(start, float), subject)
    tracks = tracks_in(subject.image[0])
    crossings = _tidy(tracks)
    forest = rooted(tracks, seed, _source(subject, disc))
    whole = mask.astype(np.float32)
    near_trees = whole if start is None or not forest.branches else _near_trees(subject.image[0], forest)
    return Tracing(subject, None, vessels, forest, crossings, whole, near_trees, disc=disc)


def _tracked(subject: Subject, start: ArrayLike | None, vessels: Vessels, model: Model, disc: Disc | None) -> Tracing:
    usual = Vessels.DARK if subject.dims == 2 else Vessels.BRIGHT  # As the network was trained.
    either = subject.dims == 3 and subject.bone is None
    kinds = [vessels] if vessels != Vessels.AUTO else [usual, Vessels.DARK] if either else [usual]
    images = pyramid(subject.image)
    scales = {kind: _scales(images, model, subject.gain, 1 if kind == usual else -1) for kind in kinds}
    if start is None:
        kind, seed = clearest(scales), None
        trackers = track_all(scales[kind])
    else:
        found = from_start(scales, _pixel_of(np.asarray(start, float), subject))
        if found is None:
            raise _off_vessel(subject)
        kind, factor, seed = found
        trackers = track_from(scales[kind], seed, factor)
    finest, patches = scales[kind][1], sum(each.patches for each in scales[kind].values())
    vessel = finest.maps[Map.VESSEL]
    threshold = round(model.threshold * threshold_share(vessel), 3)
    tracks = joined(trackers, threshold)
    if subject.bone is not None and start is None:
        drop_marrow(tracks, subject.bone, subject.steps)
    crossings = _tidy(tracks)
    forest = rooted(tracks, seed)
    if subject.dims == 3:
        forest = with_thin_radii(forest, finest)
    elif forest.branches:
        disc = disc or find_disc(subject.original, view_of(subject), subject.placed(forest))
        forest = rooted(tracks, seed, _source(subject, disc))
    return Tracing(
        subject, model, kind, forest, crossings, vessel, _near_trees(vessel, forest), threshold, patches, disc
    )


def _scales(images: dict[int, Array], model: Model, gain: float, sign: int) -> Scales:
    def network(patches: Array) -> Array:
        maps = model.network(patches * np.float32(sign * gain))
        return maps * patches.any(axis=1, keepdims=True) if patches.ndim == 4 else maps  # None outside the view.

    return {factor: Field(image, network, model.tiles, sign) for factor, image in images.items()}


def _tidy(tracks: Tracks) -> Array:
    """Returns the points at which vessels cross."""
    tracks.prune()
    crossings = uncross(tracks) if tracks.points.shape[1] == 2 else np.empty((0, 3))
    tracks.open_loops()
    tracks.prune()
    return crossings


def _source(subject: Subject, disc: Disc | None) -> tuple[Array, float] | None:
    """The disc's centre and radius, in the image's pixels."""
    if disc is None:
        return None
    return subject.to_pixels(np.array([disc.column, disc.row])), disc.diameter / 2 / subject.pixel_size


def _near_trees(probability: Array, forest: Forest) -> Array:
    points, radii = forest.sampled(SAMPLES_APART)
    near = within_balls(probability.shape, points, REACH_PIXELS + REACH_SHARE * radii)
    kept = np.zeros(probability.shape, np.float32)
    kept[near] = probability[near]
    return kept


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
