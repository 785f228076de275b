package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	err := plane.start(context.Background())
	if err == nil {
		m.Run()
	}
	if err = errors.Join(err, plane.stop()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
