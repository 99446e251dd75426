name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # whose Debian has every server that the tests start
    timeout-minutes: 40
    env:
      SCARF_TEST_DATA: /tmp/public-tables
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the compatibility tests install earlier releases from the history
      - name: Fetch the public tables, which the repository may not hold
        env:
          ARCHIVE: ${{ secrets.SCARF_TEST_DATA_URL }}
        run: |
          mkdir "$SCARF_TEST_DATA"
          curl -fsSL "${ARCHIVE:?Set the secret SCARF_TEST_DATA_URL}" | tar -xz -C "$SCARF_TEST_DATA"
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run
