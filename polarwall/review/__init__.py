"""A reader's corrections, made in a browser. docs/review.md describes them.

edits.py and outlining.py change arteries, journal.py saves each change, session.py ties them to a folder of results,
and server.py offers that to the page in assets/.
"""
