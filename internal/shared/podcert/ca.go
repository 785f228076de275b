// Package podcert makes the certificates for Ray's mutual TLS: a cluster's authority, and each
// pod's own certificate, which is issued inside the pod because it must name the pod's IP.
package podcert

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"time"
)

const (
	// clockSkew backdates certificates for nodes whose clocks run behind.
	clockSkew = time.Hour
	// caYears outlasts any cluster: Ray never reloads its certificates.
	caYears = 30
	// maxCommonName is X.509's limit.
	maxCommonName = 64
)

// NewCA returns a self-signed authority and its key, both as PEM.
func NewCA(commonName string, now time.Time, rand io.Reader) (certPEM, keyPEM []byte, err error) {
	return create(&x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName[:min(len(commonName), maxCommonName)]},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.AddDate(caYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}, nil, nil, rand)
}

// create makes a key and its certificate, which is self-signed if there is no issuer.
func create(
	template, issuer *x509.Certificate, issuerKey crypto.PrivateKey, rand io.Reader,
) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand)
	if err != nil {
		return nil, nil, fmt.Errorf("generating a key: %w", err)
	}
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	certDER, err := x509.CreateCertificate(rand, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, nil, fmt.Errorf("signing the certificate: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, fmt.Errorf("encoding the key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}
