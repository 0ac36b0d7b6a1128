"""What the operator, the conductor and the agents say to each other."""
