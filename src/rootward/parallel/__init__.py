"""Training on several processes: their collectives, and the entity table in shards."""
