package app

import "runtime/debug"

// version is set by the linker in a release build.
var version string

// Version is the release, or what the Go tools recorded of the checkout.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
