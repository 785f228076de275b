// Command submitter submits a job to Ray and prints its log. With --issue-certificate it makes
// the pod's TLS certificate instead.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/remora-ray/remora/internal/submitter"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := submitter.Main(ctx, os.Args[1:], os.Getenv, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
