package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/certificate"
	"github.com/remora-ray/remora/internal/server/web"
)

// lateHandler refuses requests until the store's index has been read.
type lateHandler struct{ atomic.Pointer[http.Handler] }

func (l *lateHandler) set(handler http.Handler) { l.Store(&handler) }

func (l *lateHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if handler := l.Load(); handler != nil {
		(*handler).ServeHTTP(w, request)
		return
	}
	web.WriteError(w, apierrors.NewServiceUnavailable("it is starting, or cannot reach its store"))
}

// startTLS returns the configs of the read port and of the API's, which has none with --plain-http.
func startTLS(ctx context.Context, s *settings, k *connection) (read, api *tls.Config, err error) {
	public, err := url.Parse(s.login.URL)
	if err != nil {
		return nil, nil, err
	}
	certificates, err := certificate.Start(ctx, s.certificate, k.kube, certificate.Names{
		Service: s.certificate.Service, Namespace: s.namespace, Listening: []string{s.readAddress, s.apiAddress},
		Host: public.Hostname(), DashboardDomain: s.dashboards.Domain,
	})
	if err != nil {
		return nil, nil, err
	}
	if !s.certificate.PlainHTTP {
		// Over HTTP/1 a browser opens six connections at most, and each of the console's pages holds one.
		api = certificates.Config()
		api.NextProtos = []string{"h2", "http/1.1"}
	}
	return certificates.Config(), api, nil
}

// httpLog leaves out failed handshakes. Anyone can cause one, as each probe of a port does, and the client is told.
type httpLog struct{}

func (httpLog) Write(line []byte) (int, error) {
	if !bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		slog.Warn(string(bytes.TrimSpace(line)))
	}
	return len(line), nil
}

// listen serves until ctx ends, over TLS if there is a config.
func listen(ctx context.Context, address string, handler http.Handler, config *tls.Config) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(httpLog{}, "", 0),
	}
	go func() { _ = server.Serve(listener) }() // It retries what can be retried, and so ends only with Close.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return nil
}

var healthy = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
