#!/bin/sh
# Starts and restarts nothing: a new install has no brokers yet, and a restart disconnects senders.
set -e
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  if systemctl is-active --quiet kproxy.service; then
    echo "kproxy runs its former version until: systemctl restart kproxy"
  fi
fi
