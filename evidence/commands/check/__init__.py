"""`evidence check`: does HEAD meet the policy, here and now? `command` takes these steps in order.

1. `scope` settles what to judge, and `ci/` takes the base and the accepted findings from a CI job.
2. `gather` finds or records each run: `needs` plans it, and `jobs` or `on_cluster` records it.
3. `rows` asks the gate about each capability, with the metrics of the change from `lines`.
4. `compare` judges the change against its base: the policy (`base_policy`), the base's own runs (`base`), and
   the runs that take their test files from the other side (`touched`, `exchange`).
5. `command` pins what was judged.
"""
