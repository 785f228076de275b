// Command kubectl-ray is the plugin behind `kubectl ray`.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/plugin"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait for the clean-up.
	args := os.Args[1:]
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") { // How kubectl asks a plugin for completions.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(plugin.Main(ctx, args, os.Stdin, os.Stdout, os.Stderr))
}
