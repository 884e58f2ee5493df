from io import BytesIO

import numpy as np
import pytest
from pydicom import Dataset
from studies import classic, oblique_scan

from polarwall.outputs.encoding import dicom_bytes

VALUES = {  # Few, so that items recur, and some that are equal as numbers but not as text.
    "CodeMeaning": ["wall", "Wall", "стенка", ""],
    "PersonName": ["Тест^Имя", "Test^Name"],
    "NumericValue": ["1", "1.0", "1.00", ["1", "2"]],
    "DimensionIndexValues": [[1, 2], [2, 1], list(range(300)), [*range(150), 0, *range(151, 300)]],
    "ReferencedSegmentNumber": [1, 2, None],
}


def random_item(generator, depth):
    item = Dataset()
    for keyword, values in VALUES.items():
        if generator.random() < 0.3:
            setattr(item, keyword, values[generator.integers(len(values))])
    for keyword in ("ContentSequence", "ConceptNameCodeSequence"):
        if depth and generator.random() < 0.6:
            setattr(item, keyword, [random_item(generator, depth - 1) for _ in range(generator.integers(3))])
    return item


@pytest.mark.parametrize("seed", range(5))
def test_the_bytes_are_those_that_pydicom_writes(seed):
    generator = np.random.default_rng(seed)
    image = classic(oblique_scan(), SpecificCharacterSet="ISO_IR 192")[0]
    image.preamble = bytes(128)
    image.ContentSequence = [random_item(generator, 3) for _ in range(30)]
    found = dicom_bytes(image)
    image.save_as(expected := BytesIO())
    assert found == expected.getvalue()
