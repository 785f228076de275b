package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheBinaryStaysUnder7MB(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "submitter")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	info, err := os.Stat(binary)
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() > 7_000_000 {
		t.Errorf("the binary has %d bytes, and every job's node pulls it", info.Size())
	}
}
