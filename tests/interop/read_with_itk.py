"""Prints what SimpleITK reads from each file named, as a line of JSON. It has an interpreter of its own."""

import json
import sys

import SimpleITK as sitk

for path in sys.argv[1:]:
    try:
        image = sitk.ReadImage(path)
    except RuntimeError as error:
        print(json.dumps({"error": str(error)}))
        continue
    size = image.GetSize()
    points = [()]
    for length in size:
        points = [(*point, index) for index in range(length) for point in points]
    facts = {"size": size, "spacing": image.GetSpacing(), "origin": image.GetOrigin()}
    print(
        json.dumps({**facts, "direction": image.GetDirection(), "values": [image[point] for point in points]})
    )
