"""`evidence check`: does HEAD meet the policy, here and now? It reuses evidence, or records it."""
