"""The exam's other contrasts, and what the plaque is made of. docs/plaque.md describes the method.

`alignment.align` is the stage: it registers each series and samples the muscle. With that, `composition.Composer`
measures any section, so a reader's new contours need no second registration. summary.py and rads.py sum the sections.
"""
