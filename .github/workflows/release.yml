# A tag vX.Y.Z that matches the package's version becomes a GitHub release, with the wheel.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v10.0.1
        with:
          enable-cache: false
      - run: uv build
      - name: Try the wheel outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          uv venv env
          uv pip install --python env "$GITHUB_WORKSPACE"/dist/*.whl
          if [[ $(env/bin/upliftbench --version) != *" ${GITHUB_REF_NAME#v}" ]]; then
            echo "::error::The tag does not match __version__ in upliftbench/__init__.py."
            exit 1
          fi
          env/bin/upliftbench demo
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist

  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
