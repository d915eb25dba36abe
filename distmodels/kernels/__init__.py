"""Compiled loops: arrays in, arrays out. Callers check the input, because these do not check bounds."""
