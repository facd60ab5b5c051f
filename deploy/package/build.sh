#!/usr/bin/env bash
# Fills dist/ with binaries, packages and their checksums. `make dist` runs it, and sets NFPM.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022

# The tag v1.2.3 gives 1.2.3, and five commits later 1.2.3+5.gHASH, which dpkg and rpm sort after it.
describe() {
  local tag
  if tag=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
    sed -E 's/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/' <<<"$tag"
  else
    echo "0.0.0+$(git rev-list --count HEAD).g$(git rev-parse --short HEAD)"
  fi
}

if [[ -e .git ]]; then
  : "${VERSION:=$(describe)}" "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
  export SOURCE_DATE_EPOCH
fi
: "${VERSION:?set it, as in VERSION=1.2.3, since this is not a git checkout}"
export VERSION=${VERSION#v} MAINTAINER=${MAINTAINER:-kproxy}
read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"

binary() { echo "dist/kproxy_${VERSION}_${1/\//_}"; }

build() {
  CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} \
    go build -trimpath -ldflags "-s -w -X kproxy/internal/app.version=$VERSION" -o "$2" ./cmd/kproxy
}

stage=dist/stage
rm -rf dist
mkdir -p $stage/doc
for platform in "${platforms[@]}"; do
  echo "building $(binary "$platform")"
  build "$platform" "$(binary "$platform")"
done

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
native=$(binary "$host")
if [[ ! -e $native ]]; then
  native=$stage/native
  build "$host" $native
fi
for shell in bash fish zsh; do
  "$native" completion $shell >$stage/completion.$shell
done
# The example's data_dir is relative to the file, and the unit cannot write to /etc.
sed -e 's|^data_dir: .*|data_dir: /var/lib/kproxy|' -e 's|kproxy\.example\.yaml|/etc/kproxy/kproxy.yaml|' \
  kproxy.example.yaml >$stage/kproxy.yaml
cp -R README.md kproxy.example.yaml docs $stage/doc

for platform in "${platforms[@]}"; do
  [[ $platform == linux/* ]] || continue
  cp "$(binary "$platform")" $stage/kproxy
  for packager in deb rpm; do
    ARCH=${platform#*/} "$NFPM" package --config deploy/package/nfpm.yaml --packager $packager --target dist
  done
done

rm -r $stage
cd dist
sha256sum kproxy* >SHA256SUMS
