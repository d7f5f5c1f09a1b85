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
