package podcert

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The variables that Issue reads.
const (
	// EnvCADir holds the authority's tls.crt and tls.key, and its root's ca.crt if it has one.
	EnvCADir = "REMORA_CA_DIR"
	// EnvCertDir receives the pod's tls.crt, tls.key and ca.crt.
	EnvCertDir = "REMORA_CERT_DIR"
	// EnvPodIPs and EnvDNSNames are lists, separated by commas.
	EnvPodIPs   = "POD_IPS"
	EnvDNSNames = "REMORA_DNS_NAMES"
)

// Issue writes a key and a certificate for this pod, valid for as long as its authority is.
func Issue(getenv func(string) string, now time.Time) error {
	for _, name := range []string{EnvCADir, EnvCertDir, EnvPodIPs} {
		if getenv(name) == "" {
			return fmt.Errorf("%s is not set", name)
		}
	}
	ca, trusted, err := loadCA(getenv(EnvCADir), now)
	if err != nil {
		return fmt.Errorf("the certificate authority in %s: %w", getenv(EnvCADir), err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "ray", OrganizationalUnit: []string{"pod"}},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              ca.Leaf.NotAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:              append(split(getenv(EnvDNSNames)), "localhost"),
		BasicConstraintsValid: true,
	}
	for _, text := range append(split(getenv(EnvPodIPs)), "127.0.0.1", "::1") {
		ip := net.ParseIP(text)
		if ip == nil {
			return fmt.Errorf("%s: %q is not an IP address", EnvPodIPs, text)
		}
		template.IPAddresses = append(template.IPAddresses, ip)
	}
	certPEM, keyPEM, err := create(template, ca.Leaf, ca.PrivateKey, rand.Reader)
	if err != nil {
		return err
	}
	// The chain lets a peer that trusts only the root verify an intermediate authority's work.
	for _, der := range ca.Certificate {
		certPEM = append(certPEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return write(getenv(EnvCertDir), map[string][]byte{"tls.crt": certPEM, "tls.key": keyPEM, "ca.crt": trusted})
}

// loadCA returns the authority, and the certificates that Ray is to trust.
func loadCA(dir string, now time.Time) (ca tls.Certificate, trusted []byte, err error) {
	ca, err = tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	switch {
	case err != nil:
		return ca, nil, err
	case !ca.Leaf.IsCA:
		return ca, nil, errors.New("tls.crt is not a CA certificate")
	case now.After(ca.Leaf.NotAfter):
		return ca, nil, fmt.Errorf("tls.crt expired at %s", ca.Leaf.NotAfter.Format(time.RFC3339))
	}
	files := os.DirFS(dir)
	trusted, err = fs.ReadFile(files, "ca.crt")
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(trusted)) == 0 {
		trusted, err = fs.ReadFile(files, "tls.crt")
	}
	return ca, trusted, err
}

// write makes the files readable by all: Ray runs as another user, and only this pod has the volume.
func write(dir string, files map[string][]byte) error {
	const readable = 0o644
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, readable); err != nil {
			return err
		}
		// The umask may have narrowed the mode.
		if err := os.Chmod(path, readable); err != nil {
			return err
		}
	}
	return nil
}

func split(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}
