"""The study file, its banks and its folder."""
