# Copy this to .github/workflows/, put in the repository and commit that you take tabloop from, and add the
# secret GEMINI_API_KEY. Every open issue labelled `tabloop` then becomes a pull request, each on its own runner.
name: Issues to pull requests

on:
  issues:
    types: [labeled, reopened]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  workflow_dispatch:

permissions: {}

jobs:
  choose:
    # This only saves a runner. tabloop itself asks GitHub whether the person has write access, and
    # whether a pull request is one of its own. Do not test author_association here: it can be NONE for
    # someone whose membership of the organisation is private.
    if: >-
      github.event_name == 'workflow_dispatch' ||
      ((contains(github.event.issue.labels.*.name, 'tabloop') || github.event.issue.pull_request ||
        startsWith(github.event.pull_request.head.ref, 'issue-')) &&
       !contains(github.event.comment.body, '<!-- tabloop:') &&
       !contains(github.event.comment.body, '@tabloop review') &&
       (github.event_name == 'issues' || github.event.sender.type != 'Bot'))
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: read
      pull-requests: read
    outputs:
      issues: ${{ steps.list.outputs.issues }}
    steps:
      - id: list
        uses: OWNER/tabloop@COMMIT
        with:
          command: list
          issue: ${{ github.event.issue.number || github.event.pull_request.number }}

  implement:
    needs: choose
    if: needs.choose.outputs.issues != '[]'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        issue: ${{ fromJSON(needs.choose.outputs.issues) }}
    concurrency:
      group: tabloop-issue-${{ matrix.issue }}
      cancel-in-progress: false
    permissions:
      contents: write
      issues: write
      pull-requests: write
      actions: read
      checks: read
      statuses: read
    steps:
      - uses: OWNER/tabloop@COMMIT
        with:
          issue: ${{ matrix.issue }}
          max-cost: 2
          # What the built-in token pushes starts no CI. For "fix until green", add a secret TABLOOP_TOKEN.
          token: ${{ secrets.TABLOOP_TOKEN || github.token }}
        env:
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
