"""A simulated machine that is not the one that earthdog models, in the place of a real one.

Its cutting edge is worn blunt, its joints have other speeds, it misses its arcs by centimetres,
and what it measures has noise, bias and gaps. It tells earthdog nothing but the files that it
writes. To be so unlike the model it reaches into the simulator, which your own code need not do.
"""

from stand_in.machine import StandIn as StandIn
