"""Convolution. Not public: import its names from `opkernels`."""
