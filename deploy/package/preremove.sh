#!/bin/sh
# An upgrade runs this too. For a removal, dpkg passes "remove" and rpm passes 0.
set -e
case $1 in
remove | 0)
  if [ -d /run/systemd/system ]; then
    systemctl disable --now kproxy.service || true
  fi
  ;;
esac
