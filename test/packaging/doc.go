// Package packaging tests what we ship: the chart, its CRDs, the binaries and their images.
package packaging
