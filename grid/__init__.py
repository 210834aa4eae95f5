"""Matrix completion by gossip on a grid of blocks."""
