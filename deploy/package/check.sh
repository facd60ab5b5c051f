#!/usr/bin/env bash
# Installs kproxy as a user would, from the deb in dist/ and from a clone of HEAD, and sends a record through each.
# It needs Debian, root, curl and systemd-analyze. It starts no service, and removes what it installed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
config=/etc/kproxy/kproxy.yaml

step() { printf '\n== %s\n' "$*"; }
fail() {
  echo "FAILED: $*" >&2
  exit 1
}

((EUID == 0)) || fail "installing the deb needs root"
command -v systemd-analyze >/dev/null || fail "systemd-analyze is missing: install the package systemd"
if [[ -e /usr/bin/kproxy || -e /etc/kproxy || -e /var/lib/kproxy ]] || getent passwd kproxy >/dev/null; then
  fail "this host has an installed kproxy, or its files or user, which the check would remove"
fi
debs=("$checkout"/dist/kproxy_*_"$(dpkg --print-architecture)".deb)
deb=${debs[0]}
[[ -e $deb ]] || fail "dist/ has no deb for this host: run make dist"

work=$(mktemp -d)
demo=
clean_up() {
  [[ -z $demo ]] || kill "$demo" 2>/dev/null || true
  rm -rf "$work" /var/lib/kproxy
  dpkg --purge kproxy &>/dev/null || true
  userdel kproxy 2>/dev/null || true
}
trap clean_up EXIT
cd "$work"

# Waits until the demo has printed a match for the pattern, and prints it.
await() {
  local deadline=$((SECONDS + 60))
  until grep -Eo -m1 "$1" demo.log; do
    if ! kill -0 "$demo" 2>/dev/null || ((SECONDS > deadline)); then
      fail "the demo did not print $1:"$'\n'"$(cat demo.log)"
    fi
    sleep 0.1
  done
}

# Runs the demo of the given binary, and has its consumer read back a record.
deliver() {
  local url reply value=sent-$RANDOM
  "$1" version
  : >demo.log
  "$1" demo &>demo.log &
  demo=$!
  url=$(await 'http://[0-9.:]+/v1/topics/orders')
  reply=$(curl -sS --noproxy '*' --max-time 60 "$url?key=order-7" -d $value)
  echo "$reply"
  [[ $reply == *'"outcome":"written"'* ]] || fail "the record was not written"
  await "old/orders .*value=\"$value\""
  kill "$demo"
  wait "$demo" || fail "the demo exited with status $?"
  demo=
}

step "Checksums"
(cd "$checkout/dist" && sha256sum --check SHA256SUMS)

step "Install the deb"
dpkg --install "$deb"
version=$(dpkg-query --show --showformat '${Version}' kproxy)
[[ $(/usr/bin/kproxy version) == "kproxy ${version/\~/-} "* ]] || fail "the binary does not have the version $version"
! ldd /usr/bin/kproxy &>/dev/null || fail "the binary is not static"
bash -c 'source /usr/share/bash-completion/completions/kproxy && complete -p kproxy'

step "The service's user can read the configuration and write to its data_dir"
runuser -u kproxy -- /usr/bin/kproxy check --offline --config $config
grep -x 'data_dir: /var/lib/kproxy' $config || fail "data_dir is not the unit's state directory"
runuser -u kproxy -- touch /var/lib/kproxy/kept
! runuser -u nobody -- test -r $config || fail "anyone can read $config"

step "The unit"
# It exits with 0 after warning of a setting that it ignores.
warnings=$(systemd-analyze verify /usr/lib/systemd/system/kproxy.service 2>&1) || fail "$warnings"
[[ $warnings != *kproxy* ]] || fail "$warnings"
systemd-analyze security --offline=true --threshold=20 /usr/lib/systemd/system/kproxy.service | tail -n 1

step "The deb's demo"
deliver /usr/bin/kproxy

step "An upgrade that brings another example keeps an edited configuration"
dpkg-deb --raw-extract "$deb" next
echo '# newer' >>next$config
sed -i 's/^Version: .*/&.1/' next/DEBIAN/control
dpkg-deb -Znone --build next next.deb
echo '# edited' >>$config
dpkg --force-confdef --install next.deb </dev/null
grep -x '# edited' $config || fail "the upgrade overwrote $config"

step "A purge keeps the data, and nothing else"
dpkg --purge kproxy
[[ ! -e /usr/bin/kproxy && ! -e /etc/kproxy ]] || fail "the purge left files"
[[ -e /var/lib/kproxy/kept ]] || fail "the purge removed data"

step "Install from a clone"
git clone --quiet "file://$checkout" clone
(cd clone && GOBIN=$work/bin go install ./cmd/kproxy)
rm -rf clone
deliver "$work/bin/kproxy"

step "All passed"
