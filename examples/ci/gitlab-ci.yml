# Copy to .gitlab-ci.yml, and replace HOST/OWNER/evidence@COMMIT. It needs no secret, so forks can run it.
check:
  image: python:3.12 # or the project's own image, with git and Python 3.11 or later
  variables: { GIT_DEPTH: "0", CACHE_POLICY: pull } # the whole history, which holds the base
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # Only the default branch writes the cache: a change must not leave evidence for itself.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { CACHE_POLICY: pull-push }
  cache: { key: evidence, paths: [artifacts/evidence*], policy: $CACHE_POLICY, when: always }
  before_script:
    - python3 -I -m venv /opt/evidence
    - /opt/evidence/bin/pip install --quiet "git+https://HOST/OWNER/evidence@COMMIT"
    - ln -s /opt/evidence/bin/evidence /usr/local/bin/evidence
    # Set up the project's toolchain here.
  script:
    - evidence prune --older-than 7 --yes
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - evidence check ${base:+--base "$base"}
  artifacts: { when: on_failure, paths: [artifacts] }
