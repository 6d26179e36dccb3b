"""The files of a sweep directory."""
