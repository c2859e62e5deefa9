# Runs the contract tests against the real services. docs/live-tests.md says what to set.
name: Live tests

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions: {}

# One at a time, since they share the scratch repository.
concurrency: live

jobs:
  test:
    # Off until it is set up, so that a fork does not fail every week.
    if: vars.LIVE_TESTS == 'on'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --upgrade 'pip>=25.1' && python -m pip install --editable . --group dev
      # With no service named, pytest collects nothing and fails.
      - run: python -m pytest -v -m live --tb=short tests/forges tests/models
        env:
          LIVE_REPOSITORY: ${{ vars.LIVE_REPOSITORY }}
          LIVE_API_URL: ${{ vars.LIVE_API_URL }}
          LIVE_FORGE: ${{ vars.LIVE_FORGE }}
          LIVE_TOKEN: ${{ secrets.LIVE_TOKEN }}
          LIVE_GEMINI_API_KEY: ${{ secrets.LIVE_GEMINI_API_KEY }}
          LIVE_ANTHROPIC_API_KEY: ${{ secrets.LIVE_ANTHROPIC_API_KEY }}
          LIVE_OPENAI_API_KEY: ${{ secrets.LIVE_OPENAI_API_KEY }}
          LIVE_OPENROUTER_API_KEY: ${{ secrets.LIVE_OPENROUTER_API_KEY }}
          LIVE_MODELS: ${{ vars.LIVE_MODELS }}
          LIVE_BASE_URL: ${{ vars.LIVE_BASE_URL }}
          LIVE_PROTOCOL: ${{ vars.LIVE_PROTOCOL }}
          LIVE_API_KEY: ${{ secrets.LIVE_API_KEY }}
