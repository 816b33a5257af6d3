"""Quantitative coronary angiography: diameters along a vessel, and the figures of a narrowing."""
