//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// The Rays that hack/install makes images of. The examples and the tests' manifests name the newest.
const (
	oldestRay = "2.39.0"
	newestRay = "2.54.0"
)

// The Ray that this run tests.
var (
	RayVersion = cmp.Or(os.Getenv("REMORA_RAY"), newestRay)
	RayImage   = "rayproject/ray:" + RayVersion
	// rayHasTokens is false before Ray 2.52.
	rayHasTokens = RayVersion != oldestRay
)

var tokenOption = regexp.MustCompile(`(?m)^ *authOptions:( \{mode: token\}|\n +mode: token)\n`)

func provideRay(ctx context.Context) error {
	switch RayVersion {
	case newestRay:
		return nil // Every cluster has it.
	case oldestRay:
		return runVerbose(ctx, "hack/cluster", "provide", "oldest-ray")
	}
	return fmt.Errorf("there is no image of Ray %q: choose %s or %s", RayVersion, oldestRay, newestRay)
}

// forTestedRay rewrites manifests for the Ray of this run, and drops the token if that Ray has none.
func forTestedRay(manifests string) string {
	if !rayHasTokens {
		manifests = tokenOption.ReplaceAllString(manifests, "")
	}
	return strings.ReplaceAll(manifests, newestRay, RayVersion)
}

// tokenAuth asks for a token if the Ray of this run has them.
func tokenAuth() *rayv1.AuthOptions {
	if !rayHasTokens {
		return nil
	}
	return &rayv1.AuthOptions{Mode: rayv1.AuthModeToken}
}

// Apply creates or updates the objects in YAML documents, with the Ray of this run.
func (e *Env) Apply(manifests string) {
	e.T.Helper()
	e.Namespace.Apply(forTestedRay(manifests))
}

// ApplyFile is Apply for a file, given by its path in the checkout.
func (e *Env) ApplyFile(path string) {
	e.T.Helper()
	manifests, err := os.ReadFile(harness.Path(path))
	e.Must(err)
	e.Apply(string(manifests))
}
