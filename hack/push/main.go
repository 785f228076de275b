// Command push sends the archives of one image, one for each architecture, to a registry as one
// multi-platform image. It keeps their tag, and logs in as Docker or Podman would.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	repository := flag.String("repository", "", "the image's name without its tag")
	flag.Parse()
	pushed, err := push(*repository, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "push:", err)
		os.Exit(1)
	}
	fmt.Println("Pushed", pushed)
}

func push(repository string, archives []string) (pushed string, err error) {
	// Strict, so that a name without a host is not sent to Docker Hub.
	target, err := name.NewRepository(repository, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("%s does not start with a registry's host: %w", repository, err)
	}
	if len(archives) == 0 {
		return "", errors.New("no archive is named")
	}
	index, tag := mutate.IndexMediaType(empty.Index, types.DockerManifestList), ""
	for _, archive := range archives {
		var image mutate.IndexAddendum
		if image, tag, err = read(archive); err != nil {
			return "", fmt.Errorf("%s: %w", archive, err)
		}
		index = mutate.AppendManifests(index, image)
	}
	login, err := authn.DefaultKeychain.Resolve(target)
	if err != nil {
		return "", err
	}
	options := []remote.Option{remote.WithAuth(login)}
	if login != authn.Anonymous {
		options = append(options, remote.WithTransport(encrypted{remote.DefaultTransport}))
	}
	if err := remote.WriteIndex(target.Tag(tag), index, options...); err != nil {
		return "", err
	}
	digest, err := index.Digest()
	return fmt.Sprintf("%s@%s", target.Tag(tag), digest), err
}

// encrypted keeps a login off the network. The library falls back to plain HTTP for any private address.
type encrypted struct{ next http.RoundTripper }

func (e encrypted) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("your login is not sent to %s over plain HTTP", host)
	}
	return e.next.RoundTrip(request)
}

func read(archive string) (entry mutate.IndexAddendum, tag string, err error) {
	open := func() (io.ReadCloser, error) { return os.Open(archive) }
	manifest, err := tarball.LoadManifest(open)
	if err != nil {
		return entry, "", err
	}
	if len(manifest) != 1 || len(manifest[0].RepoTags) != 1 {
		return entry, "", errors.New("want one image with one name")
	}
	ref, err := name.NewTag(manifest[0].RepoTags[0])
	if err != nil {
		return entry, "", err
	}
	image, err := tarball.Image(open, nil)
	if err != nil {
		return entry, "", err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return entry, "", err
	}
	return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}}, ref.TagStr(), nil
}
