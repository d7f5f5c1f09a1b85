"""A real machine on a real site: guiding it, and recording its digs."""
