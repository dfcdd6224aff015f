"""All reading of what earlier releases saved or pickled.

`files` brings a netCDF file's contents up to today's format, and `rules` a stopping rule's JSON.
The first two releases pickled their inner classes: `names` lets those pickles find them, and
`pickles` turns what they held into today's objects.
"""
