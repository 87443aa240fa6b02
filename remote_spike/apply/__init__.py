"""Put a run's patch into the user's tree, as it is today."""
