name: test
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:bookworm
    timeout-minutes: 60
    steps:
    - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
    - uses: actions/checkout@v4
    - run: git config --global --add safe.directory "$PWD"
    - run: make lint
    - run: make test
