"""A reader's corrections, made in a browser. docs/review.md describes them.

edits.py, dragging.py and outlining.py hold the edits, and rules.py what none of them may break. journal.py saves each
one, session.py ties them to a folder of results, and server.py offers that to the pages in assets/.
"""
