package operator

import "runtime/debug"

const unversioned = "dev"

// Version is set by the Makefile. `go install` records the module's version instead.
var Version = unversioned

func init() {
	if info, ok := debug.ReadBuildInfo(); ok && Version == unversioned && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}
