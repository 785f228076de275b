//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	ctx := context.Background()
	err := dev.start(ctx)
	if err == nil {
		m.Run()
	}
	if err = errors.Join(err, dev.stop(ctx)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
