# Publishes the app at https://OWNER.github.io/REPOSITORY/.
# In a fork: under Settings > Pages set the source to "GitHub Actions", then run this from the Actions tab.
name: Publish to Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - id: pages
        uses: actions/configure-pages@v5
      # Not its `base_url`, which begins with http: where a custom domain does not enforce HTTPS.
      - run: tabloop site _site --url "$SITE"
        env:
          SITE: https://${{ steps.pages.outputs.host }}${{ steps.pages.outputs.base_path }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _site

  # A job of its own, so that the packages installed above never hold the right to publish.
  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
