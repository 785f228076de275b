package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/cert"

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

// selfSigned keeps tickets and logs from crossing the network in the clear. The API server's proxy, its one
// client, checks no certificate.
func selfSigned() (*tls.Config, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("remora-server", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, err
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
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(listener) }() // It retries what can be retried, and so ends only with Close.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return nil
}

var healthy = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
