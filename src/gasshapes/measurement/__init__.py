"""From a simulation to a catalogue: gather particles, measure haloes, resume."""
