"""The colours of ground by its height above the design."""

BANDS = (
    (-0.25, "#2166ac"),
    (-0.05, "#74b3e0"),
    (0.05, "#fbfaf4"),
    (0.25, "#f7dc8f"),
    (0.5, "#e6ad4c"),
    (1.0, "#c47c29"),
    (2.0, "#934e14"),
    (100.0, "#542b08"),
)
"""The greatest height of each, in metres. Blue and brown differ for colour-blind readers too."""
_MIDDLES_M = -0.5, -0.15, 0, 0.15, 0.375, 0.75, 1.5, 3
BLENDED = [(middle_m, colour) for middle_m, (_, colour) in zip(_MIDDLES_M, BANDS, strict=True)]
"""The same colours, for a map that has no bands."""
