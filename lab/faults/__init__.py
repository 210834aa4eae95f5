"""The faults that a swarm must survive, played in the simulator."""
