# Copy to .gitlab-ci.yml, and replace HOST/OWNER/evidence@COMMIT.
default:
  image: python:3.12 # or the project's own image, with git and Python 3.11 or later
  before_script:
    - python3 -I -m venv /opt/evidence
    - /opt/evidence/bin/pip install --quiet "git+https://HOST/OWNER/evidence@COMMIT"
    - ln -s /opt/evidence/bin/evidence /usr/local/bin/evidence
  # GitLab's artifacts must lie in the checkout. These folders ignore themselves, so it stays clean.
  artifacts:
    when: always
    paths: [artifacts/evidence, artifacts/evidence-batches]

record:
  parallel: 2
  script:
    - evidence batch --capability tests --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"

gate:
  needs: [record]
  script:
    - evidence merge artifacts/evidence-batches/*/ --capability tests
    - evidence pin tests
    - evidence gate
