// Package harness holds what the integration and end-to-end tests share: the project's tools, a
// namespace for each test, and ways to apply objects and wait for them.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("tests must run inside the checkout")
})

// Path makes a path in the checkout absolute.
func Path(relative string) string {
	return filepath.Join(root(), relative)
}

// Install installs the components of hack/install that are missing, showing its progress, and
// returns the folder of their programs.
func Install(ctx context.Context, components ...string) (string, error) {
	cmd := exec.CommandContext(ctx, Path("hack/install"), components...)
	cmd.Stderr = os.Stderr
	dir, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", strings.Join(components, ", "), err)
	}
	return strings.TrimSpace(string(dir)), nil
}

// Run runs a command at the top of the checkout and returns its standard output. Its standard
// error becomes part of the error.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = root()
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, stderr.Bytes())
	}
	return string(out), err
}
