"""A scan of two elliptical arteries, drawn without the simulator, and its labels as other programs save them."""

import highdicom as hd
import nibabel as nib
import numpy as np
from necks import UPRIGHT
from pydicom import dcmread
from pydicom.sr.coding import Code
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from polarwall import Scan
from polarwall.core.geometry import Grid
from polarwall.simulation.files import write_study
from polarwall.simulation.study import Study

SPACING_MM, SHAPE = np.array([2, 0.3, 0.35]), (7, 90, 220)
GRID = Grid.around((12, -30, 45), UPRIGHT @ Rotation.from_rotvec([0.1, -0.05, 0.15]).as_matrix(), SPACING_MM, SHAPE)
MIDDLES = {"right": (38.3, 45.6), "left": (52.4, 170.2)}  # Row and column in the first slice. Both drift.
LUMEN_MM, OUTER_MM = np.array([2.6, 3.3]), np.array([4.1, 4.5])  # Semi-axes, down the rows and along them.
LABELLED = (1, 2, 5)
VALUES = {("right", "lumen"): 1, ("right", "wall"): 2, ("left", "lumen"): 7, ("left", "wall"): 5}
MAPPING = "values:\n" + "".join(f"  {value}: {side} ICA {part}\n" for (side, part), value in VALUES.items())


def middle(side, index):
    return np.add(MIDDLES[side], (0.7 * index, -0.4 * index))


def ellipse(side, index, axes_mm, points=60):
    """[point, 2]: rows and columns."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return middle(side, index) + np.stack([np.sin(angles), np.cos(angles)], axis=1) * axes_mm / SPACING_MM[1:]


def mask(side, part, slices=LABELLED):
    pixels, masks = np.moveaxis(np.indices(SHAPE[1:]), 0, -1), np.zeros(SHAPE, bool)
    for index in slices:
        offsets_mm = (pixels - middle(side, index)) * SPACING_MM[1:]
        lumen, outer = (np.linalg.norm(offsets_mm / axes, axis=-1) < 1 for axes in (LUMEN_MM, OUTER_MM))
        masks[index] = {"lumen": lumen, "wall": outer & ~lumen, "outer": outer}[part]
    return masks


def write_scan(folder, patient="A"):
    """`folder`/dicom. Each patient has other noise."""
    image = np.full(SHAPE, 0.35)
    for side in MIDDLES:
        image[mask(side, "wall", range(SHAPE[0]))], image[mask(side, "lumen", range(SHAPE[0]))] = 1, 0.05
    noise = np.random.default_rng(list(f"{patient}{folder.name}".encode())).normal(0, 0.03, SHAPE)
    voxels = (300 * np.abs(gaussian_filter(image, (0, 0.7, 0.7)) + noise)).astype(np.uint16)
    write_study(Study(patient, "2d", False, Scan(voxels, GRID.affine), (), {}), folder)
    (folder / "truth.json").unlink()
    return folder


def qvs(contours, width=SHAPE[2], height=SHAPE[1], series=1):
    """`contours` is by image number, then by type, as rows and columns. Images are listed last first."""

    def contour(kind, pixels):
        side = max(width, height)  # The image is padded to a square.
        canvas = (np.asarray(pixels)[:, ::-1] + [(side - width) / 2, (side - height) / 2]) * 512 / side
        points = "".join(f'<Point x="{x:.3f}" y="{y:.3f}"/>' for x, y in canvas)
        return f"<QVAS_Contour><Contour_Point>{points}</Contour_Point><ContourType>{kind}</ContourType></QVAS_Contour>"

    images = (
        f'<QVAS_Image xmlns="" ImageName="EI9S{series}I{number}">'
        f"{''.join(contour(*each) for each in contours[number].items())}</QVAS_Image>\n"
        for number in sorted(contours, reverse=True)
    )
    return f'<?xml version="1.0"?>\n<QVAS_Series xmlns="cascade">\n{"".join(images)}</QVAS_Series>'


def ellipses(side, slices=LABELLED):
    kinds = {"Outer Wall": OUTER_MM, "Lumen": LUMEN_MM}
    return {index + 1: {kind: ellipse(side, index, axes) for kind, axes in kinds.items()} for index in slices}


def write_qvs(case, artery, text):
    path = case / f"CASCADE-{artery}" / "E9S1_L.QVS"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def cascade_case(folder, patient="A"):
    write_scan(folder, patient)
    for side in MIDDLES:
        write_qvs(folder, f"ICA{side[0].upper()}", qvs({4: {}} | ellipses(side)))
    return folder


def write_nifti(path, voxels):
    nib.save(nib.Nifti1Image(voxels, np.diag([-1, -1, 1, 1]) @ GRID.affine), path)


def label_map(values=VALUES):
    return sum(value * mask(*key) for key, value in values.items()).astype(np.uint8)


def write_seg(case, masks, kind="BINARY"):
    """`masks` is by each segment's label."""
    images = [dcmread(path) for path in sorted((case / "dicom").iterdir())]
    tissue = Code("85756007", "SCT", "Tissue")
    segments = [hd.seg.SegmentDescription(n, label, tissue, tissue, "MANUAL") for n, label in enumerate(masks, 1)]
    pixels = np.stack([*masks.values()], axis=-1).astype(float if kind == "FRACTIONAL" else bool)
    seg = hd.seg.Segmentation(images, pixels, kind, segments, hd.UID(), 2, hd.UID(), 1, "test", "test", "1", "1")
    seg.save_as(case / "contours")


def write_seg_nrrd(path, segments, grid=GRID):
    """As 3D Slicer does. Each segment is a name, a layer, a value and a mask."""
    layers = np.zeros((1 + max(layer for _, layer, _, _ in segments), *grid.shape), np.uint8)
    fields = []
    for number, (name, layer, value, painted) in enumerate(segments):
        layers[layer][painted] = value
        fields += [f"Segment{number}_{each}" for each in (f"Name:={name}", f"Layer:={layer}", f"LabelValue:={value}")]
    *directions, origin = ("({},{},{})".format(*column) for column in grid.affine[:3].T)
    layered = len(layers) > 1
    sizes = layers.shape if layered else grid.shape
    lines = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {len(sizes)}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, sizes))}",
        f"space directions: {'none ' * layered}{' '.join(directions)}",
        f"kinds: {'list ' * layered}domain domain domain",
        "encoding: raw",
        f"space origin: {origin}",
        *fields,
    ]
    path.write_bytes("\n".join([*lines, "", ""]).encode() + layers.tobytes("F"))
