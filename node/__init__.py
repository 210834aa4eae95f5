"""What every service needs: identities, the swarm's description, the channel, neighbours, health."""
