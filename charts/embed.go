// Package charts gives programs the files that the Helm charts ship.
package charts

import "embed"

// CRDs holds the CRDs as remora/crds/*.yaml.
//
//go:embed remora/crds/*.yaml
var CRDs embed.FS
