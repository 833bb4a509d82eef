"""Halo catalogues: the table, its HDF5 form, and other people's tables and halo finders."""
