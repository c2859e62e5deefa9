# Copy this to .github/workflows/, put in the repository and commit that you take tabloop from, and add the
# secret GEMINI_API_KEY. A comment "@tabloop review" on a pull request then gets a review.
name: Review on request

on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  review:
    # This only saves a runner. tabloop itself reads the comment, and asks whether its author has write access.
    if: github.event.issue.pull_request && contains(github.event.comment.body, '@tabloop review')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
      pull-requests: write
      actions: read
      checks: read
      statuses: read
    steps:
      - uses: OWNER/tabloop@COMMIT
        with:
          command: review
          issue: ${{ github.event.issue.number }}
          comment: ${{ github.event.comment.id }}
          max-cost: 1
        env:
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
