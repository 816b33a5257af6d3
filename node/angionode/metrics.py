"""Prometheus metrics. Their labels come from the code and the settings, never from a run."""

from prometheus_client import Counter, Histogram, disable_created_metrics

disable_created_metrics()
INSTANCES = Counter("angionode_instances", "Instances offered to the node", ["protocol", "outcome"])
DROPPED = Counter("angionode_dropped", "Objects that were acknowledged and not kept", ["kind"])
REJECTIONS = Counter("angionode_rejections", "Associations and requests that were turned away", ["protocol"])
ANSWERS = Counter("angionode_answers", "Runs answered, by the node or a worker", ["status"])
ANSWER_SECONDS = Histogram(
    "angionode_answer_seconds", "From a run's arrival to its answer", buckets=(0.5, 1, 2, 5, 15, 60, 300, 3600)
)
SENT = Counter("angionode_objects_sent", "Attempts to send an object", ["destination", "outcome"])
