#!/bin/sh
# The user has to exist before the files that it owns are unpacked.
set -e
getent group kproxy >/dev/null || groupadd --system kproxy
getent passwd kproxy >/dev/null ||
  useradd --system --gid kproxy --home-dir /var/lib/kproxy --no-create-home --shell /usr/sbin/nologin kproxy
