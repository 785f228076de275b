// Package certificate gives the server its certificates. The chart holds no key, so the server makes a CA of its
// own, keeps it in a Secret, and publishes it for its clients.
package certificate

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

// Options are the flags.
type Options struct {
	Service, Dir, Witness string
	PlainHTTP             bool
}

// AddFlags registers them.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Service, "service", "remora-server",
		"The `name` of the server's Service. Its CA is kept in the Secret NAME-tls and shown in the ConfigMap NAME-ca.")
	flags.StringVar(&o.Dir, "tls-cert-dir", "",
		"A `folder` with tls.crt and tls.key, which are served for the names that they cover.")
	flags.BoolVar(&o.PlainHTTP, "plain-http", false,
		"Serve the API and the console without TLS, for behind a mesh that encrypts.")
	flags.StringVar(&o.Witness, "witness-webhook", "",
		"The `name` of the ValidatingWebhookConfiguration whose caBundle the server keeps current.")
}

// Check names a flag that is wrong.
func (o *Options) Check() error {
	switch {
	case len(validation.IsDNS1123Label(o.Service)) > 0:
		return errors.New("--service must be the name of the server's Service")
	case o.PlainHTTP && o.Dir != "":
		return errors.New("--tls-cert-dir has no use with --plain-http")
	}
	return nil
}

// Certificates chooses one for each connection.
type Certificates struct {
	names Names
	own   atomic.Pointer[issued]
	given atomic.Pointer[certwatcher.CertWatcher]
}

// Start keeps the certificates current until ctx ends. If the Secret is out of reach, it logs why and serves with
// a CA that lasts as long as the process.
func Start(ctx context.Context, options Options, kube client.Client, names Names) (*Certificates, error) {
	c := &Certificates{names: names}
	k := &keeper{kube: kube, names: names, witness: options.Witness, served: &c.own, troubles: troubles{}}
	if err := k.refresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	go k.keep(ctx)
	if options.Dir != "" {
		c.watch(ctx, options.Dir, troubles{})
	}
	return c, nil
}

// watch tries again while the folder has no certificate, as its issuer may take a while.
func (c *Certificates) watch(ctx context.Context, dir string, logged troubles) {
	watcher, err := certwatcher.New(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	logged.note(ctx, "Cannot read --tls-cert-dir, so the server's own certificate stands in", err)
	if err == nil {
		c.given.Store(watcher)
	}
	go func() {
		if err == nil {
			logged.note(ctx, "Cannot watch --tls-cert-dir", watcher.Start(ctx))
		}
		if sleep.For(ctx, period) == nil {
			c.watch(ctx, dir, logged)
		}
	}()
}

// Config is for a listener.
func (c *Certificates) Config() *tls.Config {
	return &tls.Config{GetCertificate: c.choose, MinVersion: tls.VersionTLS12}
}

func (c *Certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := hello.ServerName
	// A client that dials an address sends no name. One that came through a port-forward is on loopback.
	if local, ok := hello.Conn.LocalAddr().(*net.TCPAddr); name == "" && ok && !local.IP.IsLoopback() {
		name = c.names.outsideAddress()
	}
	// The API server, gateways and Prometheus ask for the Service's name, and trust only the server's own CA.
	if watcher := c.given.Load(); watcher != nil && name != c.names.serviceHost() {
		if given, _ := watcher.GetCertificate(hello); given.Leaf.VerifyHostname(name) == nil {
			return given, nil
		}
	}
	leaves := c.own.Load().leaves
	for _, leaf := range leaves {
		if leaf.Leaf.VerifyHostname(name) == nil {
			return leaf, nil
		}
	}
	return leaves[0], nil
}
