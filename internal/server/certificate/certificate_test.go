package certificate

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

var (
	inside  = Names{Service: "server", Namespace: "ops", Listening: []string{":8888", "10.0.0.7:8443"}}
	outside = Names{Service: "server", Namespace: "ops", Host: "ray.example.com", DashboardDomain: "boards.example.net"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chartObjects are as the chart makes them.
func chartObjects() (*corev1.Secret, *corev1.ConfigMap, *admissionv1.ValidatingWebhookConfiguration) {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "server-tls"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "server-ca"}},
		&admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "witness"}, Webhooks: []admissionv1.ValidatingWebhook{{Name: "a"}},
		}
}

func installed() client.WithWatch {
	return fake.NewClientBuilder().WithObjects(chartObjects()).Build()
}

func start(t *testing.T, kube client.Client, names Names, dir string) (_ *Certificates, stop func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	certificates, err := Start(ctx, Options{Witness: "witness", Dir: dir}, kube, names)
	must(t, err)
	return certificates, stop
}

func published(t *testing.T, kube client.Client) []byte {
	t.Helper()
	_, ca, _ := chartObjects()
	must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(ca), ca))
	return []byte(ca.Data["ca.crt"])
}

type connTo struct {
	net.Conn
	address string
}

func (c connTo) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.address)} }

// verify is what a client does that asks for a name or an address, and trusts one CA.
func verify(c *Certificates, ca []byte, name string) error {
	hello := &tls.ClientHelloInfo{ServerName: name, Conn: connTo{address: "10.0.0.7"}}
	if ip := net.ParseIP(name); ip != nil {
		if hello.ServerName = ""; ip.IsLoopback() {
			hello.Conn = connTo{address: name}
		}
	}
	chosen, err := c.Config().GetCertificate(hello)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	_, err = chosen.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
	return err
}

func captureLog(t *testing.T) *bytes.Buffer {
	t.Helper()
	log, before := &bytes.Buffer{}, slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return log
}

func TestThePublishedCAVerifiesEachOfTheServersNames(t *testing.T) {
	address := Names{Service: "server", Namespace: "ops", Host: "192.0.2.1"}
	for names, want := range map[*Names][]string{
		&inside: {
			"server", "server.ops", "server.ops.svc", "server.ops.svc.cluster.local", "localhost", "127.0.0.1", "::1",
			"10.0.0.7",
		},
		&outside: {"server.ops.svc", "ray.example.com", "a.boards.example.net"},
		&address: {"192.0.2.1", "127.0.0.1"},
	} {
		kube := installed()
		certificates, _ := start(t, kube, *names, "")
		for _, name := range want {
			if err := verify(certificates, published(t, kube), name); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestTheCAsKeyCannotVouchForAnotherSite(t *testing.T) {
	ca, err := newAuthority(outside, time.Now())
	must(t, err)
	for _, site := range []string{"bank.example.com", "example.net", "192.0.2.1", "2001:db8::1"} {
		thief := &Certificates{names: Names{Service: "server", Namespace: "ops", Host: site}}
		forged, err := ca.issue(thief.names, time.Now())
		must(t, err)
		thief.own.Store(forged)
		invalid, _ := errors.AsType[x509.CertificateInvalidError](verify(thief, ca.certificate, site))
		if invalid.Reason != x509.CANotAuthorizedForThisName {
			t.Errorf("for %s the answer is %+v", site, invalid.Reason)
		}
	}
}

// These are the demands of OpenSSL's X509_STRICT, which Python has by default from 3.13, that Go does not make.
func TestTheCertificatesHaveWhatStrictClientsAskFor(t *testing.T) {
	kube := installed()
	certificates, _ := start(t, kube, outside, "")
	parsed, err := cert.ParseCertsPEM(published(t, kube))
	must(t, err)
	ca := parsed[0]
	if len(ca.SubjectKeyId) == 0 || ca.KeyUsage != x509.KeyUsageCertSign {
		t.Errorf("the CA has the key ID %x and the usage %v", ca.SubjectKeyId, ca.KeyUsage)
	}
	for _, leaf := range certificates.own.Load().leaves {
		if !bytes.Equal(leaf.Leaf.AuthorityKeyId, ca.SubjectKeyId) {
			t.Errorf("%v names the issuer's key %x", leaf.Leaf.DNSNames, leaf.Leaf.AuthorityKeyId)
		}
	}
}

func TestACopyOfTheCAOutlivesRestartsAndNewNames(t *testing.T) {
	kube := installed()
	_, stop := start(t, kube, inside, "")
	old := published(t, kube)
	stop()
	_, stop = start(t, kube, inside, "")
	if !bytes.Equal(published(t, kube), old) {
		t.Error("a restart changed the CA")
	}
	stop()
	certificates, stop := start(t, kube, outside, "")
	renamed := published(t, kube)
	must(t, verify(certificates, old, "server.ops.svc"))
	must(t, verify(certificates, renamed, "ray.example.com"))
	stop()
	if start(t, kube, outside, ""); !bytes.Equal(published(t, kube), renamed) {
		t.Error("the CA with the new names was not kept")
	}
}

func TestACertificateIsRenewedLongBeforeItEnds(t *testing.T) {
	kube, certificates, now := installed(), &Certificates{names: inside}, time.Now()
	k := &keeper{kube: kube, names: inside, served: &certificates.own, troubles: troubles{}}
	must(t, k.refresh(t.Context(), now))
	ca := published(t, kube)
	for range 400 {
		now = now.Add(24 * time.Hour)
		must(t, k.refresh(t.Context(), now))
		if left := certificates.own.Load().leaves[0].Leaf.NotAfter.Sub(now); left < 59*24*time.Hour {
			t.Fatalf("the certificate has %v left", left)
		}
	}
	if !bytes.Equal(published(t, kube), ca) {
		t.Error("the CA changed")
	}
}

func TestObjectsThatAreReplacedGetTheSameCABack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kube := installed()
		start(t, kube, inside, "")
		want := published(t, kube)
		secret, ca, witness := chartObjects()
		objects := []client.Object{secret, ca, witness}
		for _, object := range objects {
			must(t, errors.Join(kube.Delete(t.Context(), object), kube.Create(t.Context(), object)))
		}
		time.Sleep(period + time.Second)
		for _, object := range objects {
			must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		}
		bundle := witness.Webhooks[0].ClientConfig.CABundle
		for _, got := range [][]byte{secret.Data["ca.crt"], published(t, kube), bundle} {
			if !bytes.Equal(got, want) {
				t.Errorf("one has %q", got)
			}
		}
	})
}

func TestWithoutItsSecretTheServerServesSaysWhyOnceAndLaterTakesTheStoredCA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, kube := captureLog(t), installed()
		_, stop := start(t, kube, inside, "")
		stored := published(t, kube)
		stop()

		var mended atomic.Bool
		certificates, _ := start(t, interceptor.NewClient(kube, interceptor.Funcs{Get: func(
			ctx context.Context, _ client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption,
		) error {
			if key.Name == "server-tls" && !mended.Load() {
				return errors.New("no right to it")
			}
			return kube.Get(ctx, key, into)
		}}), inside, "")
		time.Sleep(3*period + time.Second)
		synctest.Wait()
		must(t, verify(certificates, published(t, kube), "localhost"))
		if strings.Count(log.String(), "no right to it") != 1 {
			t.Errorf("it logged %s", log)
		}
		mended.Store(true)
		time.Sleep(period)
		must(t, verify(certificates, stored, "localhost"))
		if !bytes.Equal(published(t, kube), stored) {
			t.Error("the stored CA is not published")
		}
	})
}

func TestASecretThatHoldsSomethingElseIsLeftAlone(t *testing.T) {
	log, kube := captureLog(t), installed()
	secret, _, _ := chartObjects()
	secret.Data = map[string][]byte{"tls.key": []byte("precious")}
	must(t, kube.Update(t.Context(), secret))
	certificates, _ := start(t, kube, inside, "")
	must(t, verify(certificates, published(t, kube), "localhost"))
	must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
	if len(secret.Data) != 1 || !strings.Contains(log.String(), "ca.crt and ca.key of the Secret server-tls") {
		t.Errorf("the Secret has %d keys, and the log %s", len(secret.Data), log)
	}
}

// give writes a certificate of another CA to a folder, and returns its chain.
func give(t *testing.T, dir string) []byte {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey("ray.example.com", nil, []string{"server.ops.svc"})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600))
	return chain
}

func await(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); check() != nil && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	must(t, check())
}

func TestAGivenCertificateServesItsNamesAndIsReloaded(t *testing.T) {
	kube, dir := installed(), t.TempDir()
	given := give(t, dir)
	certificates, _ := start(t, kube, outside, dir)
	must(t, verify(certificates, given, "ray.example.com"))
	for _, name := range []string{"server.ops.svc", "localhost", "a.boards.example.net"} {
		must(t, verify(certificates, published(t, kube), name))
	}
	given = give(t, dir)
	await(t, func() error { return verify(certificates, given, "ray.example.com") })
}

func TestTheServersOwnCertificateStandsInUntilOneIsGiven(t *testing.T) {
	log, kube, dir := captureLog(t), installed(), t.TempDir()
	certificates, _ := start(t, kube, outside, dir)
	must(t, verify(certificates, published(t, kube), "ray.example.com"))
	if !strings.Contains(log.String(), "--tls-cert-dir") {
		t.Errorf("it logged %s", log)
	}
	given := give(t, dir)
	await(t, func() error { return verify(certificates, given, "ray.example.com") })
}
