"""A reader's corrections, made in a browser. docs/review.md describes them.

edits.py, dragging.py and outlining.py hold the edits, and rules.py what none of them may break. journal.py saves each
one, and session.py ties them to a folder of results. pages.py, routes.py and server.py offer that to the pages in
assets/. batches.py, worklist.py, blinding.py, reads.py and agreement.py are for a trial: docs/trial.md.
"""
