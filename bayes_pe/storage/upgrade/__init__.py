"""Reading the results that earlier releases saved or pickled; `earlier` has their parts.

`files` brings a netCDF file's contents up to today's format. The first two releases pickled their
inner classes: `names` lets those pickles find them, and `pickles` turns what they held into today's
objects.
"""
