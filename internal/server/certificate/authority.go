package certificate

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	// clockSkew backdates certificates for clients whose clocks run behind.
	clockSkew    = time.Hour
	caYears      = 30
	leafLifetime = 90 * 24 * time.Hour
	renewAfter   = leafLifetime / 3
)

// authority is the server's CA, as PEM.
type authority struct{ certificate, key []byte }

// issued is what the server serves. The first leaf has the Service's names.
type issued struct {
	authority
	leaves []*tls.Certificate
	at     time.Time
}

func newAuthority(names Names, now time.Time) (authority, error) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return authority{}, err
	}
	signer, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return authority{}, err
	}
	certificate, err := selfSign(caTemplate(names, now), signer.(crypto.Signer))
	return authority{certificate, key}, err
}

// caTemplate lets the CA vouch for the server's names alone. Whoever reads its Secret could otherwise pose as any
// site to a browser that trusts it.
func caTemplate(names Names, now time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Remora server CA", OrganizationalUnit: []string{names.Namespace}},
		NotBefore: now.Add(-clockSkew), NotAfter: now.AddDate(caYears, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, MaxPathLenZero: true, BasicConstraintsValid: true, PermittedDNSDomainsCritical: true,
	}
	hosts, addresses := split(slices.Concat(names.groups()...))
	for _, host := range hosts {
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, strings.TrimPrefix(host, "*."))
	}
	for _, ip := range addresses {
		alone := &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))}
		template.PermittedIPRanges = append(template.PermittedIPRanges, alone)
	}
	return template
}

func selfSign(template *x509.Certificate, key crypto.Signer) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: der})
}

// fitted returns the same CA. If the names have changed, its key signs a certificate that permits the new ones.
func (a authority) fitted(names Names, now time.Time) (authority, error) {
	pair, err := tls.X509KeyPair(a.certificate, a.key)
	if err != nil {
		return a, err
	}
	has, want := pair.Leaf, caTemplate(names, now)
	if !has.IsCA {
		return a, errors.New("its certificate is not a CA's")
	}
	if slices.Equal(has.PermittedDNSDomains, want.PermittedDNSDomains) &&
		fmt.Sprint(has.PermittedIPRanges) == fmt.Sprint(want.PermittedIPRanges) {
		return a, nil
	}
	want.RawSubject, want.SubjectKeyId = has.RawSubject, has.SubjectKeyId
	a.certificate, err = selfSign(want, pair.PrivateKey.(crypto.Signer))
	return a, err
}

func (a authority) issue(names Names, now time.Time) (*issued, error) {
	ca, err := tls.X509KeyPair(a.certificate, a.key)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	result := &issued{authority: a, at: now}
	for _, group := range names.groups() {
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: "Remora server"},
			NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafLifetime), BasicConstraintsValid: true,
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		template.DNSNames, template.IPAddresses = split(group)
		der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
		if err != nil {
			return nil, err
		}
		leaf, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		result.leaves = append(result.leaves, &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf})
	}
	return result, nil
}
