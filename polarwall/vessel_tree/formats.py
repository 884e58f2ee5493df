"""A forest as GraphML, SWC and VTK's PolyData. A photograph's points are column, row and 0."""

from io import BytesIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from polarwall.core.geometry import Array
from polarwall.vessel_tree.forest import Forest

DECIMALS = 4


def _xyz(forest: Forest) -> Array:
    return np.pad(forest.points, [(0, 0), (0, 3 - forest.points.shape[1])]).round(DECIMALS)


def graphml(forest: Forest, unit: str) -> bytes:
    """Nodes are numbered as in the SWC."""
    graph, file = nx.Graph(unit=unit), BytesIO()
    nodes = zip(_xyz(forest).tolist(), forest.radii.astype(float).round(DECIMALS), forest.parents, strict=True)
    for number, ((x, y, z), radius, parent) in enumerate(nodes, start=1):
        graph.add_node(number, x=x, y=y, z=z, radius=float(radius), root=bool(parent < 0))
    for number, branch in enumerate(forest.branches, start=1):
        nx.add_path(graph, (branch.nodes + 1).tolist(), branch=number, generation=branch.generation, tree=branch.tree)
    nx.write_graphml(graph, file, named_key_ids=True)
    return file.getvalue()


def swc(forest: Forest, unit: str) -> bytes:
    parents, file = forest.parents, BytesIO()
    numbers = np.arange(len(parents)) + 1
    rows = np.column_stack([numbers, 0 * numbers, _xyz(forest), forest.radii, np.where(parents < 0, -1, parents + 1)])
    np.savetxt(file, rows, "%d %d %.4f %.4f %.4f %.4f %d", header=f"node type x y z radius parent, in {unit}")
    return file.getvalue()


def vtp(forest: Forest) -> bytes:
    """A polyline for each branch. The radius has the name that VMTK gives it."""
    branches = forest.branches
    root = Element("VTKFile", type="PolyData", version="1.0")
    sizes = {"NumberOfPoints": str(len(forest.points)), "NumberOfLines": str(len(branches))}
    piece = SubElement(SubElement(root, "PolyData"), "Piece", sizes)
    _array(SubElement(piece, "PointData"), "MaximumInscribedSphereRadius", forest.radii.astype(float).round(DECIMALS))
    cells = SubElement(piece, "CellData")
    _array(cells, "Branch", np.arange(len(branches)) + 1)
    _array(cells, "Generation", [branch.generation for branch in branches])
    _array(cells, "Tree", [branch.tree for branch in branches])
    _array(SubElement(piece, "Points"), "Points", _xyz(forest))
    lines = SubElement(piece, "Lines")
    _array(lines, "connectivity", np.concatenate([branch.nodes for branch in branches]))
    _array(lines, "offsets", np.cumsum([len(branch.nodes) for branch in branches]))
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _array(parent: Element, name: str, values: ArrayLike) -> None:
    values = np.asarray(values)
    kind, components = "Float64" if values.dtype.kind == "f" else "Int64", str(values[0].size)
    element = SubElement(parent, "DataArray", type=kind, Name=name, NumberOfComponents=components, format="ascii")
    element.text = " ".join(map(str, values.ravel().tolist()))
