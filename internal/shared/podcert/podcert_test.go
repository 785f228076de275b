package podcert_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remora-ray/remora/internal/shared/podcert"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type files = map[string][]byte

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func ownCA(t *testing.T, at time.Time) files {
	t.Helper()
	cert, key, err := podcert.NewCA(strings.Repeat("long-name.", 20), at, rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return files{"tls.crt": cert, "tls.key": key}
}

// foreignCA makes an authority as another tool would. Without a parent it signs itself.
func foreignCA(name string, key crypto.Signer, parent *x509.Certificate, parentKey crypto.Signer) *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(0, 3, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	return must(
		x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey))))
}

func issue(t *testing.T, ca files, ips string) (dir string, err error) {
	t.Helper()
	env := map[string]string{
		podcert.EnvCADir: t.TempDir(), podcert.EnvCertDir: t.TempDir(),
		podcert.EnvPodIPs: ips, podcert.EnvDNSNames: "head.ns.svc, head,",
	}
	for name, content := range ca {
		if err := os.WriteFile(filepath.Join(env[podcert.EnvCADir], name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return env[podcert.EnvCertDir], podcert.Issue(func(name string) string { return env[name] }, now)
}

func TestAPodsCertificateServesBothRolesUnderEveryNameUntilItsAuthorityExpires(t *testing.T) {
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	root := foreignCA("root", rsaKey, nil, nil)
	rootPEM := encode("CERTIFICATE", root.Raw)
	for name, ca := range map[string]files{
		"our own": ownCA(t, now),
		"RSA PKCS#1": {
			"tls.crt": rootPEM, "ca.crt": rootPEM,
			"tls.key": encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)),
		},
		"empty root": {
			"tls.crt": rootPEM, "ca.crt": nil,
			"tls.key": encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(rsaKey))),
		},
		"EC under it": {
			"tls.crt": encode("CERTIFICATE", foreignCA("sub", ecKey, root, rsaKey).Raw), "ca.crt": rootPEM,
			"tls.key": encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey))),
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := issue(t, ca, "10.0.0.7,fd00::7")
			if err != nil {
				t.Fatal(err)
			}
			pair := must(tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")))
			options := x509.VerifyOptions{
				Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now.Add(-time.Hour),
			}
			options.Roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "ca.crt"))))
			options.Intermediates.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "tls.crt"))))
			for _, options.DNSName = range []string{
				"10.0.0.7", "fd00::7", "127.0.0.1", "::1", "localhost", "head", "head.ns.svc",
			} {
				for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
					options.KeyUsages = []x509.ExtKeyUsage{usage}
					if _, err := pair.Leaf.Verify(options); err != nil {
						t.Errorf("%s: %v", options.DNSName, err)
					}
				}
			}
			want := must(tls.X509KeyPair(ca["tls.crt"], ca["tls.key"])).Leaf.NotAfter
			if !pair.Leaf.NotAfter.Equal(want) || pair.Leaf.IsCA {
				t.Errorf("valid until %s, want %s; is a CA: %t", pair.Leaf.NotAfter, want, pair.Leaf.IsCA)
			}
			if mode := must(os.Stat(filepath.Join(dir, "tls.key"))).Mode(); mode != 0o644 {
				t.Errorf("another user cannot read a key of mode %s", mode)
			}
		})
	}
}

func TestBadInputIsNamed(t *testing.T) {
	good := ownCA(t, now)
	dir := must(issue(t, good, "10.0.0.7"))
	leaf := files{
		"tls.crt": must(os.ReadFile(filepath.Join(dir, "tls.crt"))),
		"tls.key": must(os.ReadFile(filepath.Join(dir, "tls.key"))),
	}
	for want, test := range map[string]struct {
		ca  files
		ips string
	}{
		"POD_IPS is not set":              {good, ""},
		`"$(POD_IP)" is not an IP`:        {good, "$(POD_IP)"},
		"tls.crt: no such file":           {nil, "::2"},
		"does not match":                  {files{"tls.crt": good["tls.crt"], "tls.key": leaf["tls.key"]}, "::2"},
		"not a CA certificate":            {leaf, "::2"},
		"expired at 2025-01-01T00:00:00Z": {ownCA(t, now.AddDate(-31, 0, 0)), "::2"},
	} {
		if _, err := issue(t, test.ca, test.ips); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
