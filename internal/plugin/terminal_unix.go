//go:build !windows

package plugin

func enableEscapes(int) bool { return true }
