"""A swarm of identical containers: one service holds a data set and seats each as one of its users."""
