#!/bin/sh
# Builds gensim, a peer in benchmarks and tests, into the project's environment. Needs uv and a C++ compiler.
# Its wheels stop at Python 3.13, and its source release holds C from a Cython too old for any later one.
set -eu
cd "$(dirname "$0")/.."
version=4.4.0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

uv tool run pip download --quiet --no-deps --no-binary gensim --dest "$work" "gensim==$version"
tar -xzf "$work/gensim-$version.tar.gz" -C "$work"
source=$work/gensim-$version

# The build translates whatever C is missing afresh.
find "$source/gensim" \( -name '*.c' -o -name '*.cpp' \) -delete
# The release lacks the Cython source of its edit-distance index, which no comparison uses.
sed -i.orig '/similarities\.fastss/d' "$source/setup.py"
sed -i.orig '/\.levenshtein import/d' "$source/gensim/similarities/__init__.py"
uv pip install --quiet "$source"
