"""What members can learn of each other, measured on simulated swarms."""
