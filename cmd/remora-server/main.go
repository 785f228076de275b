// Command remora-server records the history of Ray clusters, and serves it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	// Each of these adds its scheme to the URLs that --store takes. They are imported here alone, as they
	// take minutes to compile.
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"

	// The image has no other files, and so no root certificates of its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/remora-ray/remora/internal/server"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := server.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
