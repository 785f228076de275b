package packaging

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/remora-ray/remora/test/harness"
)

func makeImages(t *testing.T) {
	t.Helper()
	_, err := harness.Run(t.Context(), "make", "images")
	must(t, err)
}

// binaryOf returns an image's one file, once it has checked how that would be run.
func binaryOf(t *testing.T, archive, ref, entrypoint string) []byte {
	t.Helper()
	tag, err := name.NewTag(ref)
	must(t, err)
	image, err := tarball.ImageFromPath(harness.Path(archive), &tag)
	must(t, err)
	file, err := image.ConfigFile()
	must(t, err)
	if config := file.Config; config.User != "65532:65532" || !slices.Equal(config.Entrypoint, []string{entrypoint}) {
		t.Errorf("%s runs %v as %q", ref, config.Entrypoint, config.User)
	}

	flattened := mutate.Extract(image)
	defer flattened.Close()
	files := tar.NewReader(flattened)
	header, err := files.Next()
	must(t, err)
	if "/"+header.Name != entrypoint || header.Mode&0o005 != 0o005 {
		t.Errorf("%s holds %s with mode %o", ref, header.Name, header.Mode)
	}
	binary, err := io.ReadAll(files)
	must(t, err)
	return binary
}

func requireStatic(t *testing.T, binary []byte) {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(binary))
	must(t, err)
	if file.Section(".interp") != nil || file.Section(".dynamic") != nil {
		t.Error("the binary is linked dynamically")
	}
}

func TestTheSubmitterIsStaticAndAtMostSevenMegabytes(t *testing.T) {
	makeImages(t)
	binary := binaryOf(t, "dist/images/submitter.tar", "remora/submitter:dev", "/submitter")
	requireStatic(t, binary)
	t.Logf("%d bytes", len(binary))
	if len(binary) > 7_000_000 {
		t.Errorf("the submitter has %d bytes", len(binary))
	}
}

func TestTheOperatorsImageIsTheOneThatTheChartRuns(t *testing.T) {
	makeImages(t)
	container := render(t, "").deployment(t).Spec.Template.Spec.Containers[0]
	requireStatic(t, binaryOf(t, "dist/images/operator.tar", container.Image, container.Command[0]))
}

func TestTheServersImageIsTheOneThatTheChartRuns(t *testing.T) {
	makeImages(t)
	container := render(t, "").serverPod(t).Spec.Containers[0]
	requireStatic(t, binaryOf(t, "dist/images/server.tar", container.Image, container.Command[0]))
}

func TestImagesAreReproducible(t *testing.T) {
	build := func() []byte {
		must(t, os.RemoveAll(harness.Path("bin/submitter")))
		makeImages(t)
		archive, err := os.ReadFile(harness.Path("dist/images/submitter.tar"))
		must(t, err)
		return archive
	}
	if first, second := build(), build(); !bytes.Equal(first, second) {
		t.Error("two builds differ")
	}
}
