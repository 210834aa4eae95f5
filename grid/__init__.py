"""Matrix completion by agents that each hold one block of the matrix and talk to their grid neighbours."""
