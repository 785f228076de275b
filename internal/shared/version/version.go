// Package version says which build of Remora this is.
package version

import "runtime/debug"

const unversioned = "dev"

// Current is set by the Makefile. `go install` records the module's version instead.
var Current = unversioned

func init() {
	info, ok := debug.ReadBuildInfo()
	if ok && Current == unversioned && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Current = info.Main.Version
	}
}
