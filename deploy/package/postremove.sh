#!/bin/sh
# Even a purge leaves the files in /var/lib/kproxy, and their user: they may be records that Kafka never got.
set -e
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
