"""The work that follows a run's arrival, on durable queues: analysis and delivery."""
