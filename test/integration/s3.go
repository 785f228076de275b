package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/remora-ray/remora/test/harness"
)

// seaweed has the addresses of SeaweedFS. Its filer shows the same objects without a signature.
type seaweed struct{ s3, filer string }

// sharedSeaweed starts one S3 server for all tests, which keep apart by their prefixes.
var sharedSeaweed = sync.OnceValues(func() (seaweed, error) {
	ctx := context.Background()
	// It listens there whatever else it is told.
	ip, dir := "127.0.0.1", filepath.Join(plane.scratch, "s3")
	ports, err := freePorts(ctx, ip, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
		"filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc")
	if err != nil {
		return seaweed{}, err
	}
	if plane.s3, err = harness.Seaweed(ctx, dir, ip); err != nil {
		return seaweed{}, err
	}
	for flag, port := range ports {
		plane.s3.Args = append(plane.s3.Args, "-"+flag+"="+port)
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} { // No flag moves these.
		socket := fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", part, ports[part+".port.grpc"])
		plane.s3Sockets = append(plane.s3Sockets, socket)
	}
	var log harness.Transcript
	plane.s3.Stdout, plane.s3.Stderr = &log, &log
	s := seaweed{net.JoinHostPort(ip, ports["s3.port"]), net.JoinHostPort(ip, ports["filer.port"])}
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = plane.s3.Start()
	}
	if err == nil {
		err = plane.await(ctx, s.hasBucket)
	}
	if err != nil {
		return s, fmt.Errorf("starting SeaweedFS: %w\n%s", err, harness.Tail(log.String(), 20))
	}
	return s, nil
})

// freePorts gives each name a port of its own.
func freePorts(ctx context.Context, ip string, names ...string) (map[string]string, error) {
	ports := map[string]string{}
	for _, name := range names {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(ip, "0"))
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		_, ports[name], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports, nil
}

// hasBucket makes the bucket by writing a file into it, which also shows that a volume takes writes.
func (s seaweed) hasBucket(ctx context.Context) (bool, error) {
	probe := "http://" + s.filer + "/buckets/" + harness.S3Bucket + "/probe"
	written, _, _ := send(ctx, http.MethodPut, probe, strings.NewReader("1"))
	answered, _, _ := send(ctx, http.MethodGet, "http://"+s.s3+"/healthz", nil)
	return written == http.StatusCreated && answered == http.StatusOK, nil
}

func send(ctx context.Context, method, address string, body io.Reader) (status int, reply []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// serveAt serves HTTP until the test ends or stop is called, which also ends its connections.
func (e *Env) serveAt(address string, handler http.Handler) (stop func()) {
	e.T.Helper()
	listener, err := (&net.ListenConfig{}).Listen(e.T.Context(), "tcp", address)
	e.Must(err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	stop = func() { _, _ = server.Close(), listener.Close() }
	e.T.Cleanup(stop)
	return stop
}

// S3Store is a prefix on a real S3 server, behind a relay of the test's own.
type S3Store struct {
	env     *Env
	seaweed seaweed
	address string
	forward http.Handler
	stop    func()
}

// NewS3Store returns an empty one.
func (e *Env) NewS3Store() *S3Store {
	e.T.Helper()
	shared, err := sharedSeaweed()
	e.Must(err)
	s := &S3Store{env: e, seaweed: shared, address: NewPodIP() + ":8333", stop: func() {}}
	s.forward = &httputil.ReverseProxy{ErrorHandler: badGateway, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", shared.s3 // The Host header stays, as it is signed.
	}}
	s.Mend()
	return s
}

// URL is the value of --store.
func (s *S3Store) URL() string {
	return "s3://" + harness.S3Bucket + "?" + url.Values{
		"region": {"test"}, "endpoint": {"http://" + s.address}, "use_path_style": {"true"},
		"prefix": {s.env.Name + "/"},
	}.Encode()
}

// CutOff ends all connections, and refuses new ones.
func (s *S3Store) CutOff() { s.stop() }

// Hang lets each request through, and never its reply. So a write that seems to fail has landed.
func (s *S3Store) Hang() {
	s.relay(func(_ http.ResponseWriter, r *http.Request) {
		s.forward.ServeHTTP(httptest.NewRecorder(), r)
		<-r.Context().Done()
	})
}

// Delay holds each write of a segment until land is called, even if its sender has gone. held ends with the first.
func (s *S3Store) Delay() (held <-chan struct{}, land func()) {
	first, release := make(chan struct{}), make(chan struct{})
	signal := sync.OnceFunc(func() { close(first) })
	var landed sync.WaitGroup
	s.relay(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/clusters/") {
			s.forward.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		late := r.Clone(s.env.T.Context())
		late.Body = io.NopCloser(bytes.NewReader(body))
		landed.Go(func() {
			<-release
			reply := httptest.NewRecorder()
			if s.forward.ServeHTTP(reply, late); reply.Code != http.StatusOK {
				s.env.T.Errorf("the late write got %d: %s", reply.Code, reply.Body)
			}
		})
		signal()
		<-r.Context().Done()
	})
	return first, func() {
		close(release)
		landed.Wait()
	}
}

// Fill answers each write as a full S3 server does. The real one is shared, and so cannot be filled.
func (s *S3Store) Fill() {
	s.relay(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut && r.Method != http.MethodPost {
			s.forward.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, "<Error><Code>InsufficientStorage</Code></Error>", http.StatusInsufficientStorage)
	})
}

// Mend ends any fault.
func (s *S3Store) Mend() { s.relay(s.forward.ServeHTTP) }

func (s *S3Store) relay(handler http.HandlerFunc) {
	s.stop()
	s.stop = s.env.serveAt(s.address, handler)
}

// Objects returns all that is stored, by key.
func (s *S3Store) Objects() map[string][]byte {
	s.env.T.Helper()
	get := func(path string) []byte {
		status, body, err := send(s.env.T.Context(), http.MethodGet, "http://"+s.seaweed.filer+path, nil)
		if status != http.StatusOK || err != nil {
			s.env.T.Fatalf("reading %s: %d, %v", path, status, err)
		}
		return body
	}
	objects := map[string][]byte{}
	top := "/buckets/" + harness.S3Bucket + "/" + s.env.Name
	for folders := []string{top}; len(folders) > 0; folders = folders[1:] {
		var listing struct {
			Entries []struct {
				FullPath string
				Mode     fs.FileMode
			}
		}
		s.env.Must(json.Unmarshal(get(folders[0]+"/?limit=10000"), &listing))
		for _, entry := range listing.Entries {
			if entry.Mode.IsDir() {
				folders = append(folders, entry.FullPath)
			} else {
				objects[entry.FullPath] = get(entry.FullPath)
			}
		}
	}
	return objects
}
