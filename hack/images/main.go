// Command images packs one static binary as an image archive, which `docker load`, `ctr images
// import` and `crane push` read. The same binary always gives the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

func main() {
	binary := flag.String("binary", "", "a static Linux binary")
	entrypoint := flag.String("entrypoint", "", "its path in the image, such as /manager")
	tag := flag.String("name", "", "the image's name and tag")
	out := flag.String("out", "", "the archive to write")
	flag.Parse()
	if err := write(*binary, *entrypoint, *tag, *out); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func write(binaryPath, entrypoint, tag, out string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return err
	}
	image, err := build(binary, entrypoint)
	if err != nil {
		return fmt.Errorf("%s: %w", binaryPath, err)
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(out, ref, image)
}

func build(binary []byte, entrypoint string) (v1.Image, error) {
	arch, err := architecture(binary)
	if err != nil {
		return nil, err
	}
	files, err := layer(binary, entrypoint)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{entrypoint},
			User:       "65532:65532", // numeric, so that the kubelet can tell that it is not root
			WorkingDir: "/",
			Labels:     map[string]string{"org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, files)
}

// architecture refuses a binary that could not run alone in an image.
func architecture(binary []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return "", fmt.Errorf("not a Linux binary; build with GOOS=linux: %w", err)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return "", errors.New("not static; build with CGO_ENABLED=0")
		}
	}
	arch, ok := architectures[file.Machine]
	if !ok {
		return "", fmt.Errorf("unsupported architecture %v", file.Machine)
	}
	return arch, nil
}

func layer(binary []byte, path string) (v1.Layer, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o555, Size: int64(len(binary))}
	if err := archive.WriteHeader(header); err != nil {
		return nil, err
	}
	if _, err := archive.Write(binary); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files.Bytes())), nil
	}, tarball.WithCompressedCaching)
}
