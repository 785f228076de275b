package operator

import "github.com/remora-ray/remora/internal/version"

// Version is the operator's.
var Version = version.Current
