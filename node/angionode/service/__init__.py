"""The running node: listener, spool, jobs and outbox."""
