"""The strength of the soil by depth, from the force of digs, and the soil file that follows."""
