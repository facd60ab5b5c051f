# The deb and the rpm. build.sh sets the variables and fills dist/stage.
name: kproxy
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: net
priority: optional
maintainer: ${MAINTAINER}
description: |-
  Kafka producer proxy
  Takes records over HTTP, TCP and the Kafka protocol, produces them to Kafka,
  and moves live traffic between clusters.
recommends: [ca-certificates]
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}
rpm:
  # The default is the name of the machine that built it.
  buildhost: localhost
scripts:
  preinstall: deploy/package/preinstall.sh
  postinstall: deploy/package/postinstall.sh
  preremove: deploy/package/preremove.sh
  postremove: deploy/package/postremove.sh
contents:
  - {src: dist/stage/kproxy, dst: /usr/bin/kproxy, file_info: {mode: 0755}}
  - {src: deploy/package/kproxy.service, dst: /usr/lib/systemd/system/kproxy.service, file_info: {mode: 0644}}

  - {dst: /etc/kproxy, type: dir, file_info: {mode: 0750, group: kproxy}}
  - {src: dist/stage/kproxy.yaml, dst: /etc/kproxy/kproxy.yaml, type: config|noreplace, file_info: {mode: 0640, group: kproxy}}
  - {dst: /var/lib/kproxy, type: dir, file_info: {mode: 0750, owner: kproxy, group: kproxy}}

  - {src: dist/stage/completion.bash, dst: /usr/share/bash-completion/completions/kproxy}
  - {src: dist/stage/completion.fish, dst: /usr/share/fish/vendor_completions.d/kproxy.fish}
  - {src: dist/stage/completion.zsh, dst: /usr/share/zsh/vendor-completions/_kproxy, packager: deb}
  - {src: dist/stage/completion.zsh, dst: /usr/share/zsh/site-functions/_kproxy, packager: rpm}

  - {src: dist/stage/doc, dst: /usr/share/doc/kproxy, type: tree}
