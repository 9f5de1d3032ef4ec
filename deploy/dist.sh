#!/usr/bin/env bash
# Builds release archives in dist/. One commit and the same compilers give the same bytes.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: deploy/dist.sh VERSION OS/ARCH..." >&2; exit 2; }
cd "$(dirname "$0")/.."
version=$1
shift
committed=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

# compiler prints the C compiler for a platform, if cgo is of use there and this machine has one.
compiler() {
  case $1 in
    "$(go env GOHOSTOS)/$(go env GOHOSTARCH)") go env CC ;;
    linux/amd64) command -v x86_64-linux-gnu-gcc || true ;;
    linux/arm64) command -v aarch64-linux-gnu-gcc || true ;;
  esac
}

build() {
  GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=false "${@:2}" \
    -ldflags "-s -X github.com/ebb-scheduler/ebb/services/ebb/internal/release.version=$version" ./services/ebb
}

rm -rf dist
for platform; do
  name=ebb-$version-${platform/\//-}
  cc=$(compiler "$platform") cgo=1
  if [ -z "$cc" ]; then
    cgo=0
    echo "$name is built without cgo: its agent finds no GPUs" >&2
  fi
  mkdir -p "dist/$name"
  CC=$cc CGO_ENABLED=$cgo build "$platform" -o "dist/$name/ebb"
  CGO_ENABLED=0 build "$platform" -o "dist/$name/client/ebb" -tags client
  git ls-files -z README.md CHANGELOG.md 'LICEN[CS]E*' docs deploy ':!deploy/*.sh' ':!deploy/Dockerfile' | xargs -0 cp --parents -t "dist/$name"
  tar -c -C dist --sort=name --mtime="@$committed" --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" |
    gzip -n > "dist/$name.tar.gz"
  rm -r "dist/$name"
done
cd dist
sha256sum -- *.tar.gz | tee SHA256SUMS
